# `critical` means that users are being failed now. `warning` can wait for working hours.
groups:
  - name: sureloop-services
    rules:
      - alert: SureloopServiceDown
        # Runners are covered by SureloopToolsetDown.
        expr: |
          label_replace(absent(up{job="sureloop-gateway"} == 1), "job", "sureloop-gateway", "", "")
          or label_replace(absent(up{job="sureloop-agent-loop"} == 1), "job", "sureloop-agent-loop", "", "")
          or label_replace(absent(up{job="sureloop-storage"} == 1), "job", "sureloop-storage", "", "")
          or label_replace(absent(up{job="sureloop-asr"} == 1), "job", "sureloop-asr", "", "")
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
          runbook_url: docs/operations/runbook.md#sureloopservicedown

      - alert: SureloopServiceNotReady
        expr: |
          sum by (app) (increase(sureloop_readiness_checks_total{result="unready"}[1m])) > 0
          and
          sum by (app) (increase(sureloop_readiness_checks_total{result="ready"}[1m])) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.app }} can reach its servers.
          runbook_url: docs/operations/runbook.md#sureloopservicenotready

      - alert: SureloopReplicaDown
        expr: up{job=~"sureloop-.+"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} does not answer."
          runbook_url: docs/operations/runbook.md#sureloopreplicadown

      - alert: SureloopDatabaseUnreachable
        # A loop reports this gauge only while it can read the log.
        expr: up{job="sureloop-agent-loop"} == 1 unless on (job, instance) sureloop_threads
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The agent loop at {{ $labels.instance }} cannot read the thread log.
          runbook_url: docs/operations/runbook.md#sureloopdatabaseunreachable

      - alert: SureloopServerUnreachable
        expr: max by (job, server) (sureloop_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} can work with its server: {{ $labels.server }}."
          runbook_url: docs/operations/runbook.md#sureloopserverunreachable

      - alert: SureloopReplicaCutOff
        # An average, so that a connection which keeps failing and recovering counts too.
        expr: avg_over_time(sureloop_server_up[5m]) < 0.7 and on (job, server) sureloop_server_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps losing its server: {{ $labels.server }}."
          runbook_url: docs/operations/runbook.md#sureloopreplicacutoff

      - alert: SureloopClockSkew
        expr: abs(sureloop_clock_skew_seconds) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.instance }} differs from its database's by over 2 s.
          runbook_url: docs/operations/runbook.md#sureloopclockskew

      - alert: SureloopHttpErrors
        expr: |
          sum by (app) (increase(sureloop_http_request_seconds_count{status=~"5.."}[5m])) >= 5
          and
          sum by (app) (rate(sureloop_http_request_seconds_count{status=~"5.."}[5m]))
            / sum by (app) (rate(sureloop_http_request_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests to {{ $labels.app }} end in a server error.
          runbook_url: docs/operations/runbook.md#sureloophttperrors

      - alert: SureloopConsumerLag
        expr: sum by (topic) (sureloop_consumer_lag) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 100 events are waiting on {{ $labels.topic }}.
          runbook_url: docs/operations/runbook.md#sureloopconsumerlag

      - alert: SureloopDeadLetters
        # increase() alone misses what a new replica counted before its first scrape.
        expr: |
          sum by (topic) (
            sureloop_dead_letters_total
              unless last_over_time(sureloop_dead_letters_total[1h] offset 15m)
            or increase(sureloop_dead_letters_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: An event on {{ $labels.topic }} could not be handled.
          runbook_url: docs/operations/runbook.md#sureloopdeadletters

      - alert: SureloopWorkersLost
        expr: sum(increase(sureloop_recoveries_total{kind="worker_lost"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An agent loop died or froze in the middle of a model call.
          runbook_url: docs/operations/runbook.md#sureloopworkerslost

      - alert: SureloopSpeechBusy
        expr: sum(increase(sureloop_speech_refusals_total{code="speech_busy"}[5m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Speech sessions are being refused for lack of room.
          runbook_url: docs/operations/runbook.md#sureloopspeechbusy

  - name: sureloop-agents
    rules:
      - alert: SureloopRunsStuck
        expr: max(sureloop_threads{state="overdue"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Threads are overdue, and no agent loop is moving them.
          runbook_url: docs/operations/runbook.md#surelooprunsstuck

      - alert: SureloopErasureStuck
        expr: max(sureloop_oldest_erasure_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: A user's erasure has not finished within 15 minutes.
          runbook_url: docs/operations/runbook.md#surelooperasurestuck

      - alert: SureloopSchedulesLate
        expr: max(sureloop_oldest_due_schedule_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Schedules are over a minute late.
          runbook_url: docs/operations/runbook.md#sureloopscheduleslate

      - alert: SureloopWebhooksFailing
        expr: max(sureloop_oldest_webhook_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: A webhook has not been delivered within 10 minutes.
          runbook_url: docs/operations/runbook.md#sureloopwebhooksfailing

      - alert: SureloopWebhooksGivenUp
        expr: sum(increase(sureloop_webhook_deliveries_total{result="given_up"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Webhooks were given up, and will never be delivered.
          runbook_url: docs/operations/runbook.md#sureloopwebhooksgivenup

      - alert: SureloopRunsFailing
        # A quota, a refusal of content and a bad recording are no fault of ours.
        expr: |
          sum by (agent) (increase(sureloop_runs_total{agent!="", ending!~"completed|waiting|cancelled|quota_exceeded|content_refused|no_speech|audio_.+"}[5m])) >= 5
          and
          sum by (agent) (rate(sureloop_runs_total{agent!="", ending!~"completed|waiting|cancelled|quota_exceeded|content_refused|no_speech|audio_.+"}[5m]))
            / sum by (agent) (rate(sureloop_runs_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 10% of runs of {{ $labels.agent }} end in an error.
          runbook_url: docs/operations/runbook.md#surelooprunsfailing

      - alert: SureloopChecksFailing
        expr: sum by (agent) (increase(sureloop_guard_decisions_total{guard=~".+_check", decision="broke"}[5m])) >= 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The checks of {{ $labels.agent }} give no verdict, so its runs are refused.
          runbook_url: docs/operations/runbook.md#sureloopchecksfailing

      - alert: SureloopStepLimits
        expr: |
          sum by (agent, ending) (
            increase(sureloop_runs_total{ending=~"step_limit|budget_exceeded|deadline_exceeded"}[15m])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: Runs of {{ $labels.agent }} keep ending as {{ $labels.ending }}.
          runbook_url: docs/operations/runbook.md#sureloopsteplimits

      - alert: SureloopLoops
        expr: sum by (agent) (increase(sureloop_runs_total{ending="loop_detected"}[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: The model of {{ $labels.agent }} keeps repeating its calls.
          runbook_url: docs/operations/runbook.md#surelooploops

      - alert: SureloopModelErrors
        expr: |
          sum by (model) (increase(sureloop_model_call_seconds_count{outcome!~"ok|cancelled"}[5m])) >= 5
          and
          sum by (model) (rate(sureloop_model_call_seconds_count{outcome!~"ok|cancelled"}[5m]))
            / sum by (model) (rate(sureloop_model_call_seconds_count[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of calls to {{ $labels.model }} fail.
          runbook_url: docs/operations/runbook.md#sureloopmodelerrors

      - alert: SureloopModelSlow
        expr: histogram_quantile(0.95, sum by (model, le) (rate(sureloop_model_first_chunk_seconds_bucket[5m]))) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One call in twenty to {{ $labels.model }} is silent for over 20 s.
          runbook_url: docs/operations/runbook.md#sureloopmodelslow

      - alert: SureloopCircuitOpen
        # A circuit rests for less time than lies between two scrapes.
        expr: max by (kind) (max_over_time(sureloop_open_breakers{kind=~"provider|tool"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The circuit of a {{ $labels.kind }} keeps opening.
          runbook_url: docs/operations/runbook.md#sureloopcircuitopen

  - name: sureloop-tools
    rules:
      - alert: SureloopOutcomeUnknown
        expr: |
          sum by (toolset, tool) (
            sureloop_tool_calls_total{outcome="outcome_unknown"}
              unless last_over_time(sureloop_tool_calls_total{outcome="outcome_unknown"}[1h] offset 15m)
            or increase(sureloop_tool_calls_total{outcome="outcome_unknown"}[15m])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: A call to {{ $labels.toolset }}.{{ $labels.tool }} may or may not have taken effect.
          runbook_url: docs/operations/runbook.md#sureloopoutcomeunknown

      - alert: SureloopToolsetDown
        expr: max by (toolset) (sureloop_toolset_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No runner serves {{ $labels.toolset }}.
          runbook_url: docs/operations/runbook.md#surelooptoolsetdown

      - alert: SureloopToolErrors
        expr: |
          sum by (toolset, tool) (increase(sureloop_tool_calls_total{outcome=~"tool_failed|timeout|unavailable"}[5m])) >= 5
          and
          sum by (toolset, tool) (rate(sureloop_tool_calls_total{outcome=~"tool_failed|timeout|unavailable"}[5m]))
            / sum by (toolset, tool) (rate(sureloop_tool_calls_total[5m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 25% of calls to {{ $labels.toolset }}.{{ $labels.tool }} fail.
          runbook_url: docs/operations/runbook.md#surelooptoolerrors

      - alert: SureloopCatalogProblems
        expr: max by (kind) (sureloop_catalog_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some tools are not offered, because of a {{ $labels.kind }} problem.
          runbook_url: docs/operations/runbook.md#sureloopcatalogproblems
