# The dashboards, row by row. After a change, run: .venv/bin/python deploy/observability/grafana/build.py
services:
  title: 'Sureloop: service health'
  filters:
    job: up{job=~"sureloop-.+"}
  rows:
  - - stat: Alerts firing
      red_from: 1
      query: count(ALERTS{alertname=~"Sureloop.+", alertstate="firing"}) or vector(0)
    - stat: Replicas down
      red_from: 1
      query: sum(1 - up{job=~"sureloop-.+"})
    - stat: Overdue threads
      red_from: 1
      about: List them with `sureloop threads stuck`.
      query: max(sureloop_threads{state="overdue"})
    - stat: Dead letters
      red_from: 1
      about: In the chosen period. List them with `sureloop dead-letters list`.
      query: sum(increase(sureloop_dead_letters_total[$__range]))
    - stat: Open connections
      about: Requests, streams and sockets at the gateway.
      query: sum(sureloop_http_in_flight{app="gateway"})
    - stat: History cache hits
      unit: percentunit
      query: sum(increase(sureloop_history_cache_lookups_total{result="hit"}[$__range])) / sum(increase(sureloop_history_cache_lookups_total[$__range]))
  - - graph: Requests
      unit: reqps
      stacked: true
      lines:
        '{{app}} {{status}}': sum by (app, status) (rate(sureloop_http_request_seconds_count{job=~"sureloop-.+", job=~"$job"}[$__rate_interval]))
    - graph: Time to headers, p95
      unit: s
      about: For a run, this is the time until it is accepted.
      lines:
        '{{app}} {{method}} {{route}}': histogram_quantile(0.95, sum by (app, method, route, le) (rate(sureloop_http_request_seconds_bucket{job=~"sureloop-.+", job=~"$job"}[$__rate_interval])))
  - - graph: Replicas cut off
      about: Replicas that cannot work with a server.
      lines:
        '{{job}}: {{server}}': sum by (job, server) (1 - sureloop_server_up{job=~"sureloop-.+", job=~"$job"})
    - graph: Clock skew
      unit: s
      about: How far each host's clock is ahead of its database's.
      lines:
        '{{instance}}': sureloop_clock_skew_seconds{job=~"sureloop-.+", job=~"$job"}
  - - graph: Consumer lag
      about: Events not yet handled. A topic with no live consumer has no line.
      lines:
        '{{topic}}': sum by (topic) (sureloop_consumer_lag{job=~"sureloop-.+", job=~"$job"})
    - graph: Recoveries
      unit: ops
      about: '`handed_over` is usual in a rollout. `worker_lost` means that a loop died or froze.'
      lines:
        '{{kind}}': sum by (kind) (rate(sureloop_recoveries_total[$__rate_interval]))
    - graph: Dead letters by topic
      unit: ops
      lines:
        '{{topic}}': sum by (topic) (rate(sureloop_dead_letters_total{job=~"sureloop-.+", job=~"$job"}[$__rate_interval]))
  - - graph: Schedules' firings
      unit: ops
      lines:
        '{{result}}': sum by (result) (rate(sureloop_schedule_firings_total[$__rate_interval]))
    - graph: Schedules' lateness
      unit: s
      about: From a schedule's time to its run's acceptance.
      lines:
        p95: histogram_quantile(0.95, sum by (le) (rate(sureloop_schedule_late_seconds_bucket[$__rate_interval])))
        oldest that has not fired: max(sureloop_oldest_due_schedule_seconds)
    - graph: Webhooks
      unit: ops
      about: One that has `failed` is sent again. One that is `given_up` is not.
      lines:
        '{{result}}': sum by (result) (rate(sureloop_webhook_deliveries_total[$__rate_interval]))
    - graph: Oldest undelivered webhook
      unit: s
      lines:
        age: max(sureloop_oldest_webhook_seconds)
  - - graph: Replicas up
      lines:
        '{{job}}': sum by (job) (up{job=~"sureloop-.+", job=~"$job"})
    - graph: CPU of the busiest replica
      unit: percentunit
      about: A replica uses one core at most. Its child processes, for images, audio and local models, are not counted.
      lines:
        '{{job}}': max by (job) (rate(process_cpu_seconds_total{job=~"sureloop-.+", job=~"$job"}[$__rate_interval]))
    - graph: Memory of the largest replica
      unit: bytes
      about: Without its child processes.
      lines:
        '{{job}}': max by (job) (process_resident_memory_bytes{job=~"sureloop-.+", job=~"$job"})
  - - graph: Speech sessions
      stacked: true
      lines:
        '{{kind}}': sum by (kind) (sureloop_speech_sessions)
    - graph: Speech sessions refused
      unit: ops
      lines:
        '{{code}}': sum by (code) (rate(sureloop_speech_refusals_total[$__rate_interval]))
  - - graph: Requests refused
      unit: ops
      lines:
        '{{app}} {{code}}': sum by (app, code) (rate(sureloop_http_refusals_total[$__rate_interval]))
    - graph: Memory claimed by requests, in the fullest replica
      unit: bytes
      lines:
        '{{app}} {{budget}}': max by (app, budget) (sureloop_http_claimed_bytes)

agents:
  title: 'Sureloop: agents and models'
  filters:
    agent: sureloop_runs_total
    model: sureloop_model_call_seconds_count
  rows:
  - - stat: Runs
      query: sum(increase(sureloop_runs_total{agent=~"$agent"}[$__range]))
    - stat: Runs that failed
      unit: percentunit
      red_from: 0.1
      about: A quota or a refusal of content is no failure.
      query: sum(increase(sureloop_runs_total{agent=~"$agent", agent!="", ending!~"completed|waiting|cancelled|quota_exceeded|content_refused"}[$__range])) / sum(increase(sureloop_runs_total{agent=~"$agent", agent!=""}[$__range]))
    - stat: First word, p95
      unit: s
      query: histogram_quantile(0.95, sum by (le) (rate(sureloop_first_token_seconds_bucket{agent=~"$agent"}[$__range])))
    - stat: Awaiting approval
      about: Threads of every agent.
      query: max(sureloop_threads{state="awaiting_approval"})
    - stat: With staff
      about: Threads of every agent.
      query: max(sureloop_threads{state="with_staff"})
    - stat: Tokens
      query: sum(increase(sureloop_model_tokens_total{model=~"$model", kind=~"input|output"}[$__range]))
    - stat: Cost
      unit: currencyUSD
      about: At list prices. Models whose price is unknown are left out.
      query: sum(increase(sureloop_model_cost_dollars_total{model=~"$model"}[$__range]))
  - - graph: Runs by ending
      unit: ops
      stacked: true
      lines:
        '{{ending}}': sum by (ending) (rate(sureloop_runs_total{agent=~"$agent"}[$__rate_interval])) > 0
    - graph: Step limits, budgets and loops
      unit: ops
      lines:
        '{{agent}} {{ending}}': sum by (agent, ending) (rate(sureloop_runs_total{agent=~"$agent", ending=~"step_limit|budget_exceeded|deadline_exceeded|loop_detected"}[$__rate_interval])) > 0
    - graph: Guard decisions
      unit: ops
      lines:
        '{{guard}} {{decision}}': sum by (guard, decision) (rate(sureloop_guard_decisions_total{agent=~"$agent"}[$__rate_interval]))
  - - graph: Approvers' decisions
      unit: ops
      about: '`cancelled` is a request that was withdrawn.'
      lines:
        '{{decision}}': sum by (decision) (rate(sureloop_guard_decisions_total{agent=~"$agent", guard="approver"}[$__rate_interval]))
    - graph: Checks
      unit: ops
      about: '`broke` means that a check gave no verdict, which refuses the text too.'
      lines:
        '{{guard}} {{decision}}': sum by (guard, decision) (rate(sureloop_guard_decisions_total{agent=~"$agent", guard=~".+_check"}[$__rate_interval]))
    - graph: Stopped by a quota
      unit: ops
      lines:
        new runs, of every agent: sum(rate(sureloop_http_refusals_total{code="quota_exceeded"}[$__rate_interval]))
        running turns: sum(rate(sureloop_runs_total{agent=~"$agent", ending="quota_exceeded"}[$__rate_interval]))
  - - graph: Time to the first word
      unit: s
      about: From a run's acceptance, so it includes any tools that were called first.
      lines:
        '{{agent}} p50': histogram_quantile(0.5, sum by (agent, le) (rate(sureloop_first_token_seconds_bucket{agent=~"$agent"}[$__rate_interval])))
        '{{agent}} p95': histogram_quantile(0.95, sum by (agent, le) (rate(sureloop_first_token_seconds_bucket{agent=~"$agent"}[$__rate_interval])))
    - graph: Time to a run's end
      unit: s
      lines:
        '{{agent}} p50': histogram_quantile(0.5, sum by (agent, le) (rate(sureloop_run_seconds_bucket{agent=~"$agent"}[$__rate_interval])))
        '{{agent}} p95': histogram_quantile(0.95, sum by (agent, le) (rate(sureloop_run_seconds_bucket{agent=~"$agent"}[$__rate_interval])))
  - - graph: Model calls by outcome
      unit: ops
      stacked: true
      lines:
        '{{model}} {{outcome}}': sum by (model, outcome) (rate(sureloop_model_call_seconds_count{model=~"$model"}[$__rate_interval]))
    - graph: Model's time to first chunk
      unit: s
      lines:
        '{{model}} p50': histogram_quantile(0.5, sum by (model, le) (rate(sureloop_model_first_chunk_seconds_bucket{model=~"$model"}[$__rate_interval])))
        '{{model}} p95': histogram_quantile(0.95, sum by (model, le) (rate(sureloop_model_first_chunk_seconds_bucket{model=~"$model"}[$__rate_interval])))
    - graph: Model's time to the end
      unit: s
      lines:
        '{{model}} p50': histogram_quantile(0.5, sum by (model, le) (rate(sureloop_model_call_seconds_bucket{model=~"$model", outcome="ok"}[$__rate_interval])))
        '{{model}} p95': histogram_quantile(0.95, sum by (model, le) (rate(sureloop_model_call_seconds_bucket{model=~"$model", outcome="ok"}[$__rate_interval])))
  - - graph: Tokens a minute
      about: '`input` includes `cached_input`, and `output` includes `reasoning`.'
      lines:
        '{{model}} {{kind}}': 60 * sum by (model, kind) (rate(sureloop_model_tokens_total{model=~"$model"}[$__rate_interval]))
    - graph: Cost an hour
      unit: currencyUSD
      stacked: true
      lines:
        '{{model}}': 3600 * sum by (model) (rate(sureloop_model_cost_dollars_total{model=~"$model"}[$__rate_interval]))
    - graph: Open provider circuits
      lines:
        in the worst replica: max(sureloop_open_breakers{kind="provider"})

tools:
  title: 'Sureloop: tools'
  filters:
    toolset: sureloop_toolset_up
    tool: sureloop_tool_calls_total{toolset=~"$toolset"}
  rows:
  - - stat: Toolsets with no runner
      red_from: 1
      query: sum(1 - max by (toolset) (sureloop_toolset_up{toolset=~"$toolset"}))
    - stat: Calls
      query: sum(increase(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool"}[$__range]))
    - stat: Calls that failed
      unit: percentunit
      red_from: 0.25
      about: A tool's own refusals count too.
      query: sum(increase(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool", outcome=~"tool_failed|timeout|unavailable"}[$__range])) / sum(increase(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool"}[$__range]))
    - stat: Outcome unknown
      red_from: 1
      about: List them with `sureloop calls unknown`.
      query: sum(increase(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool", outcome="outcome_unknown"}[$__range])) or vector(0)
    - stat: Open circuits
      red_from: 1
      about: Of every toolset.
      query: max(sureloop_open_breakers{kind="tool"})
    - stat: Catalog problems
      red_from: 1
      about: Of every toolset. `GET /v1/tools` names them.
      query: sum(max by (kind) (sureloop_catalog_problems))
  - - graph: Calls by tool
      unit: ops
      stacked: true
      lines:
        '{{toolset}}.{{tool}}': sum by (toolset, tool) (rate(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval])) > 0
    - graph: Calls that did not succeed
      unit: ops
      stacked: true
      about: Much `invalid_arguments` suggests a description that misleads the model.
      lines:
        '{{tool}} {{outcome}}': sum by (tool, outcome) (rate(sureloop_tool_calls_total{toolset=~"$toolset", tool=~"$tool", outcome!="ok"}[$__rate_interval])) > 0
  - - graph: Time as the agent sees it
      unit: s
      about: If this is far above the time in the runner, calls are waiting in Kafka.
      lines:
        '{{tool}} p50': histogram_quantile(0.5, sum by (tool, le) (rate(sureloop_tool_call_seconds_bucket{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval])))
        '{{tool}} p95': histogram_quantile(0.95, sum by (tool, le) (rate(sureloop_tool_call_seconds_bucket{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval])))
    - graph: Time in the runner
      unit: s
      about: With the wait for one of the tool's slots.
      lines:
        '{{tool}} p50': histogram_quantile(0.5, sum by (tool, le) (rate(sureloop_runner_call_seconds_bucket{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval])))
        '{{tool}} p95': histogram_quantile(0.95, sum by (tool, le) (rate(sureloop_runner_call_seconds_bucket{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval])))
  - - graph: Replies from runners
      unit: ops
      about: Direct calls count here, and so does asking for approval.
      lines:
        '{{tool}} {{outcome}}': sum by (tool, outcome) (rate(sureloop_runner_call_seconds_count{toolset=~"$toolset", tool=~"$tool"}[$__rate_interval]))
    - graph: Calls in runners
      about: Queued or running.
      lines:
        '{{toolset}}': sum by (toolset) (sureloop_runner_calls_in_flight{toolset=~"$toolset"})
    - graph: Calls waiting in Kafka
      lines:
        '{{topic}}': sum by (topic) (sureloop_consumer_lag{topic=~"tools[.](${toolset:pipe})[.]calls"})
