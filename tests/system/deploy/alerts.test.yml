# promtool test rules tests/system/deploy/alerts.test.yml
#
# Each test costs promtool a database, so alerts that read different metrics share one.
rule_files: [../../../deploy/observability/prometheus/alerts.yml]

tests:
  - name: Firing 1
    interval: 1m
    input_series:
      # SureloopServiceDown fires when the last gateway is gone.
      - {series: 'up{job="sureloop-gateway", instance="a"}', values: 1x10 0x20}
      - {series: 'up{job="sureloop-gateway", instance="b"}', values: 1x10 stale}
      - {series: 'up{job="sureloop-agent-loop", instance="a"}', values: 1x30}
      - {series: 'up{job="sureloop-storage", instance="a"}', values: 1x30}
      - {series: 'up{job="sureloop-asr", instance="a"}', values: 1x30}
      # SureloopHttpErrors fires when a third of requests fail.
      - {series: 'sureloop_http_request_seconds_count{app="gateway", status="503"}', values: 0+30x30}
      - {series: 'sureloop_http_request_seconds_count{app="gateway", status="200"}', values: 0+60x30}
      # SureloopConsumerLag fires when two replicas stay behind.
      - {series: 'sureloop_consumer_lag{topic="requests", instance="a"}', values: 60x30}
      - {series: 'sureloop_consumer_lag{topic="requests", instance="b"}', values: 60x30}
      # SureloopDeadLetters fires when a new replica has counted one by its first scrape.
      - {series: 'sureloop_dead_letters_total{topic="results"}', values: _x18 1x10}
      # SureloopWorkersLost fires when a call is taken over from a dead loop.
      - {series: 'sureloop_recoveries_total{kind="worker_lost"}', values: 0x15 1x15}
      - {series: 'sureloop_recoveries_total{kind="handed_over"}', values: 0x30}
      # SureloopSpeechBusy fires when replicas are full.
      - {series: 'sureloop_speech_refusals_total{code="speech_busy"}', values: 0+3x30}
      - {series: 'sureloop_speech_refusals_total{code="too_many_sessions"}', values: 0x30}
      # SureloopRunsStuck fires when threads stay overdue.
      - {series: 'sureloop_threads{state="overdue"}', values: 0x10 2x20}
      - {series: 'sureloop_threads{state="awaiting_approval"}', values: 9x30}
      # SureloopRunsFailing fires when a third of runs fail.
      - {series: 'sureloop_runs_total{agent="support", ending="model_failed"}', values: 0+30x30}
      - {series: 'sureloop_runs_total{agent="support", ending="completed"}', values: 0+60x30}
      - {series: 'sureloop_runs_total{agent="", ending="busy"}', values: 0+30x30}
      # SureloopChecksFailing fires when checks keep breaking.
      - {series: 'sureloop_guard_decisions_total{agent="support", guard="input_check", decision="broke"}', values: 0+2x30}
      # SureloopModelErrors fires when a third of calls fail.
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="rate_limited"}', values: 0+30x30}
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="ok"}', values: 0+60x30}
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="cancelled"}', values: 0x30}
      # SureloopModelSlow fires when a fifth of calls are slow.
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="20.0"}', values: 0+80x30}
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="30.0"}', values: 0+100x30}
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="+Inf"}', values: 0+100x30}
      # SureloopCircuitOpen fires when a circuit opens again and again.
      - {series: 'sureloop_open_breakers{kind="provider"}', values: 0x11 1 0 1 0 1 0 1 0 1 0}
      - {series: 'sureloop_open_breakers{kind="tool_for_one_user"}', values: 1x30}
      # SureloopOutcomeUnknown fires when there is a single one.
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="outcome_unknown"}', values: 0x19 1x10}
      # SureloopToolsetDown fires when no loop hears from it.
      - {series: 'sureloop_toolset_up{toolset="shop", instance="a"}', values: 1x10 0x20}
      - {series: 'sureloop_toolset_up{toolset="shop", instance="b"}', values: 1x10 0x20}
      # SureloopCatalogProblems fires when two toolsets keep one name.
      - {series: 'sureloop_catalog_problems{kind="clash"}', values: 1x30}
    alert_rule_test:
      - alertname: SureloopServiceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: sureloop-gateway}
            exp_annotations:
              summary: No replica of sureloop-gateway answers.
              runbook_url: docs/operations/runbook.md#sureloopservicedown
      - alertname: SureloopHttpErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, app: gateway}
            exp_annotations:
              summary: Over 5% of requests to gateway end in a server error.
              runbook_url: docs/operations/runbook.md#sureloophttperrors
      - alertname: SureloopConsumerLag
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: requests}
            exp_annotations:
              summary: Over 100 events are waiting on requests.
              runbook_url: docs/operations/runbook.md#sureloopconsumerlag
      - alertname: SureloopDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: results}
            exp_annotations:
              summary: An event on results could not be handled.
              runbook_url: docs/operations/runbook.md#sureloopdeadletters
      - alertname: SureloopWorkersLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An agent loop died or froze in the middle of a model call.
              runbook_url: docs/operations/runbook.md#sureloopworkerslost
      - alertname: SureloopSpeechBusy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Speech sessions are being refused for lack of room.
              runbook_url: docs/operations/runbook.md#sureloopspeechbusy
      - alertname: SureloopRunsStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Threads are overdue, and no agent loop is moving them.
              runbook_url: docs/operations/runbook.md#surelooprunsstuck
      - alertname: SureloopChecksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, agent: support}
            exp_annotations:
              summary: The checks of support give no verdict, so its runs are refused.
              runbook_url: docs/operations/runbook.md#sureloopchecksfailing
      - alertname: SureloopRunsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, agent: support}
            exp_annotations:
              summary: Over 10% of runs of support end in an error.
              runbook_url: docs/operations/runbook.md#surelooprunsfailing
      - alertname: SureloopModelErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: openai/a}
            exp_annotations:
              summary: Over 10% of calls to openai/a fail.
              runbook_url: docs/operations/runbook.md#sureloopmodelerrors
      - alertname: SureloopModelSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: openai/a}
            exp_annotations:
              summary: One call in twenty to openai/a is silent for over 20 s.
              runbook_url: docs/operations/runbook.md#sureloopmodelslow
      - alertname: SureloopCircuitOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: provider}
            exp_annotations:
              summary: The circuit of a provider keeps opening.
              runbook_url: docs/operations/runbook.md#sureloopcircuitopen
      - alertname: SureloopOutcomeUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, toolset: shop, tool: refund}
            exp_annotations:
              summary: A call to shop.refund may or may not have taken effect.
              runbook_url: docs/operations/runbook.md#sureloopoutcomeunknown
      - alertname: SureloopToolsetDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, toolset: shop}
            exp_annotations:
              summary: No runner serves shop.
              runbook_url: docs/operations/runbook.md#surelooptoolsetdown
      - alertname: SureloopCatalogProblems
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: clash}
            exp_annotations:
              summary: Some tools are not offered, because of a clash problem.
              runbook_url: docs/operations/runbook.md#sureloopcatalogproblems

  - name: Firing 2
    interval: 15s
    input_series:
      # SureloopServiceNotReady fires when no replica passes its probe.
      - {series: 'sureloop_readiness_checks_total{app="storage", result="ready"}', values: 0+3x40 120x40}
      - {series: 'sureloop_readiness_checks_total{app="storage", result="unready"}', values: 0x40 3+3x40}
    alert_rule_test:
      - alertname: SureloopServiceNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, app: storage}
            exp_annotations:
              summary: No replica of storage can reach its servers.
              runbook_url: docs/operations/runbook.md#sureloopservicenotready

  - name: Firing 3
    interval: 1m
    input_series:
      # SureloopReplicaDown fires when a replica stays down.
      - {series: 'up{job="sureloop-storage", instance="a"}', values: 0x30}
      # SureloopStepLimits fires when a run a minute meets the limit.
      - {series: 'sureloop_runs_total{agent="support", ending="step_limit"}', values: 0+1x30}
      # SureloopToolErrors fires when a third of calls time out.
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="timeout"}', values: 0+30x30}
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="ok"}', values: 0+60x30}
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="denied"}', values: 0x30}
    alert_rule_test:
      - alertname: SureloopReplicaDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: sureloop-storage, instance: a}
            exp_annotations:
              summary: a of sureloop-storage does not answer.
              runbook_url: docs/operations/runbook.md#sureloopreplicadown
      - alertname: SureloopStepLimits
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, agent: support, ending: step_limit}
            exp_annotations:
              summary: Runs of support keep ending as step_limit.
              runbook_url: docs/operations/runbook.md#sureloopsteplimits
      - alertname: SureloopToolErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, toolset: shop, tool: refund}
            exp_annotations:
              summary: Over 25% of calls to shop.refund fail.
              runbook_url: docs/operations/runbook.md#surelooptoolerrors

  - name: Firing 4
    interval: 1m
    input_series:
      # SureloopDatabaseUnreachable fires when a live loop stops counting threads.
      - {series: 'up{job="sureloop-agent-loop", instance="a"}', values: 1x30}
      - {series: 'sureloop_threads{job="sureloop-agent-loop", instance="a", state="overdue"}', values: 0x10 stale}
      # SureloopLoops fires when a run a minute loops.
      - {series: 'sureloop_runs_total{agent="support", ending="loop_detected"}', values: 0+1x30}
      # SureloopErasureStuck fires when one erasure goes on.
      - {series: 'sureloop_oldest_erasure_seconds{instance="a"}', values: 0+60x30}
    alert_rule_test:
      - alertname: SureloopErasureStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A user's erasure has not finished within 15 minutes.
              runbook_url: docs/operations/runbook.md#surelooperasurestuck
      - alertname: SureloopDatabaseUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: sureloop-agent-loop, instance: a}
            exp_annotations:
              summary: The agent loop at a cannot read the thread log.
              runbook_url: docs/operations/runbook.md#sureloopdatabaseunreachable
      - alertname: SureloopLoops
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, agent: support}
            exp_annotations:
              summary: The model of support keeps repeating its calls.
              runbook_url: docs/operations/runbook.md#surelooploops

  - name: Quiet 1
    interval: 1m
    input_series:
      # SureloopServiceDown is quiet when one gateway of two is left.
      - {series: 'up{job="sureloop-gateway", instance="a"}', values: 1x10 0x20}
      - {series: 'up{job="sureloop-gateway", instance="b"}', values: 1x30}
      - {series: 'up{job="sureloop-agent-loop", instance="a"}', values: 1x30}
      - {series: 'up{job="sureloop-storage", instance="a"}', values: 1x30}
      - {series: 'up{job="sureloop-asr", instance="a"}', values: 1x30}
      # SureloopHttpErrors is quiet when 3% of requests fail.
      - {series: 'sureloop_http_request_seconds_count{app="gateway", status="503"}', values: 0+2x30}
      - {series: 'sureloop_http_request_seconds_count{app="gateway", status="200"}', values: 0+60x30}
      # SureloopConsumerLag is quiet when a burst is worked off.
      - {series: 'sureloop_consumer_lag{topic="requests", instance="a"}', values: 0x17 900 900 900 0x9}
      - {series: 'sureloop_consumer_lag{topic="requests", instance="b"}', values: 0x30}
      # SureloopDeadLetters is quiet when the only one is old, though a scrape was missed.
      - {series: 'sureloop_dead_letters_total{topic="results"}', values: 1x4 stale 1x24}
      # SureloopWorkersLost is quiet when calls are handed over in a rollout.
      - {series: 'sureloop_recoveries_total{kind="worker_lost"}', values: 0x30}
      - {series: 'sureloop_recoveries_total{kind="handed_over"}', values: 0+5x30}
      # SureloopSpeechBusy is quiet when one user opens too many sessions.
      - {series: 'sureloop_speech_refusals_total{code="speech_busy"}', values: 0x30}
      - {series: 'sureloop_speech_refusals_total{code="too_many_sessions"}', values: 0+3x30}
      # SureloopRunsStuck is quiet when threads wait for people, or are late once.
      - {series: 'sureloop_threads{state="overdue"}', values: 0x19 2 0x10}
      - {series: 'sureloop_threads{state="awaiting_approval"}', values: 9x30}
      # SureloopChecksFailing is quiet when checks refuse much, and seldom break.
      - {series: 'sureloop_guard_decisions_total{agent="support", guard="input_check", decision="refused"}', values: 0+30x30}
      - {series: 'sureloop_guard_decisions_total{agent="support", guard="output_check", decision="broke"}', values: 0x17 1x12}
      # SureloopRunsFailing is quiet when few runs fail, and others are silent, over a quota, or refused.
      - {series: 'sureloop_runs_total{agent="support", ending="quota_exceeded"}', values: 0+30x30}
      - {series: 'sureloop_runs_total{agent="support", ending="content_refused"}', values: 0+30x30}
      - {series: 'sureloop_runs_total{agent="support", ending="no_speech"}', values: 0+30x30}
      - {series: 'sureloop_runs_total{agent="support", ending="model_failed"}', values: 0+2x30}
      - {series: 'sureloop_runs_total{agent="support", ending="completed"}', values: 0+60x30}
      - {series: 'sureloop_runs_total{agent="", ending="busy"}', values: 0+30x30}
      # SureloopModelErrors is quiet when 2% of calls fail, and many are cancelled.
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="rate_limited"}', values: 0+2x30}
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="ok"}', values: 0+60x30}
      - {series: 'sureloop_model_call_seconds_count{model="openai/a", outcome="cancelled"}', values: 0+30x30}
      # SureloopModelSlow is quiet when 1% of calls are slow.
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="20.0"}', values: 0+99x30}
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="30.0"}', values: 0+100x30}
      - {series: 'sureloop_model_first_chunk_seconds_bucket{model="openai/a", le="+Inf"}', values: 0+100x30}
      # SureloopCircuitOpen is quiet when one opens once, and another for a single user.
      - {series: 'sureloop_open_breakers{kind="provider"}', values: 0x17 1 0x10}
      - {series: 'sureloop_open_breakers{kind="tool_for_one_user"}', values: 1x30}
      # SureloopOutcomeUnknown is quiet when the only one is old.
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="outcome_unknown"}', values: 0 1x29}
      # SureloopToolsetDown is quiet when one loop still hears from it.
      - {series: 'sureloop_toolset_up{toolset="shop", instance="a"}', values: 1x10 0x20}
      - {series: 'sureloop_toolset_up{toolset="shop", instance="b"}', values: 1x30}
      # SureloopCatalogProblems is quiet when a tool moves between toolsets.
      - {series: 'sureloop_catalog_problems{kind="clash"}', values: 0x18 1 1 0x9}
    alert_rule_test:
      - {alertname: SureloopServiceDown, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopHttpErrors, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopConsumerLag, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopDeadLetters, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopWorkersLost, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopSpeechBusy, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopRunsStuck, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopChecksFailing, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopRunsFailing, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopModelErrors, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopModelSlow, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopCircuitOpen, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopOutcomeUnknown, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopToolsetDown, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopCatalogProblems, eval_time: 20m, exp_alerts: []}

  - name: Quiet 2
    interval: 15s
    input_series:
      # SureloopServiceNotReady is quiet when one replica passes, or nobody probes.
      - {series: 'sureloop_readiness_checks_total{app="storage", result="ready", instance="a"}', values: 0+3x80}
      - {series: 'sureloop_readiness_checks_total{app="storage", result="ready", instance="b"}', values: 0x80}
      - {series: 'sureloop_readiness_checks_total{app="storage", result="unready", instance="b"}', values: 0+3x80}
      - {series: 'sureloop_readiness_checks_total{app="asr", result="ready"}', values: 0x80}
      - {series: 'sureloop_readiness_checks_total{app="asr", result="unready"}', values: 1x80}
    alert_rule_test:
      - {alertname: SureloopServiceNotReady, eval_time: 20m, exp_alerts: []}

  - name: Quiet 3
    interval: 1m
    input_series:
      # SureloopReplicaDown is quiet when a replica restarts.
      - {series: 'up{job="sureloop-storage", instance="a"}', values: 1x16 0x2 1x10}
      # SureloopStepLimits is quiet when one run meets it.
      - {series: 'sureloop_runs_total{agent="support", ending="step_limit"}', values: 0x15 1x15}
      # SureloopToolErrors is quiet when few time out, and many are denied.
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="timeout"}', values: 0+2x30}
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="ok"}', values: 0+60x30}
      - {series: 'sureloop_tool_calls_total{toolset="shop", tool="refund", outcome="denied"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: SureloopReplicaDown, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopStepLimits, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopToolErrors, eval_time: 20m, exp_alerts: []}

  - name: Quiet 4
    interval: 1m
    input_series:
      # SureloopDatabaseUnreachable is quiet when a loop counts no threads.
      - {series: 'up{job="sureloop-agent-loop", instance="a"}', values: 1x30}
      - {series: 'sureloop_threads{job="sureloop-agent-loop", instance="a", state="overdue"}', values: 0x30}
      # SureloopLoops is quiet when one run loops.
      - {series: 'sureloop_runs_total{agent="support", ending="loop_detected"}', values: 0x15 1x15}
      # SureloopErasureStuck is quiet when there is always one, and each ends soon.
      - {series: 'sureloop_oldest_erasure_seconds{instance="a"}', values: 40x30}
    alert_rule_test:
      - {alertname: SureloopErasureStuck, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopDatabaseUnreachable, eval_time: 20m, exp_alerts: []}
      - {alertname: SureloopLoops, eval_time: 20m, exp_alerts: []}

  - name: Schedules and webhooks
    interval: 1m
    input_series:
      # One firing is held up once. Later, none fires at all.
      - {series: 'sureloop_oldest_due_schedule_seconds{instance="a"}', values: 0x4 70 0x8 0+60x15}
      # The receiver fails for three minutes, and later for good.
      - {series: 'sureloop_oldest_webhook_seconds{instance="a"}', values: 0 0+60x3 0x2 0+60x22}
      - {series: 'sureloop_webhook_deliveries_total{result="failed"}', values: 0+30x30}
      - {series: 'sureloop_webhook_deliveries_total{result="given_up"}', values: 0x17 1x12}
    alert_rule_test:
      - {alertname: SureloopSchedulesLate, eval_time: 5m, exp_alerts: []}
      - {alertname: SureloopWebhooksFailing, eval_time: 4m, exp_alerts: []}
      - {alertname: SureloopWebhooksGivenUp, eval_time: 15m, exp_alerts: []}
      - alertname: SureloopSchedulesLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Schedules are over a minute late.
              runbook_url: docs/operations/runbook.md#sureloopscheduleslate
      - alertname: SureloopWebhooksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook has not been delivered within 10 minutes.
              runbook_url: docs/operations/runbook.md#sureloopwebhooksfailing
      - alertname: SureloopWebhooksGivenUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Webhooks were given up, and will never be delivered.
              runbook_url: docs/operations/runbook.md#sureloopwebhooksgivenup

  - name: Servers and clocks
    interval: 1m
    input_series:
      # One loop has lost its database, and every gateway loses Redis for a quarter of an hour.
      - {series: 'sureloop_server_up{job="sureloop-agent-loop", instance="a", server="database"}', values: 1x5 0 1x9 0x25}
      - {series: 'sureloop_server_up{job="sureloop-agent-loop", instance="b", server="database"}', values: 1x40}
      - {series: 'sureloop_server_up{job="sureloop-gateway", instance="c", server="redis"}', values: 1x15 0x15 1x10}
      - {series: 'sureloop_clock_skew_seconds{instance="a"}', values: 0.5x12 -60x28}
    alert_rule_test:
      - {alertname: SureloopServerUnreachable, eval_time: 12m, exp_alerts: []}
      - {alertname: SureloopReplicaCutOff, eval_time: 12m, exp_alerts: []}
      - {alertname: SureloopClockSkew, eval_time: 12m, exp_alerts: []}
      - alertname: SureloopServerUnreachable
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical, job: sureloop-gateway, server: redis}
            exp_annotations:
              summary: "No replica of sureloop-gateway can work with its server: redis."
              runbook_url: docs/operations/runbook.md#sureloopserverunreachable
      - alertname: SureloopReplicaCutOff
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: sureloop-agent-loop, instance: a, server: database}
            exp_annotations:
              summary: "a of sureloop-agent-loop keeps losing its server: database."
              runbook_url: docs/operations/runbook.md#sureloopreplicacutoff
      - alertname: SureloopClockSkew
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The clock of a differs from its database's by over 2 s.
              runbook_url: docs/operations/runbook.md#sureloopclockskew
