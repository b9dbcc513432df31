note: No search works. The agent must not stop half way or invent videos, and gives up in the agreed words.
agent: find_agent
expect:
  calls: [create_video_discovery_run]
  no_calls: [batch_save_video_candidate_evaluations]
  ending: task_failed
  words: [任务未完成（工具故障）]
  rubric: It says which search failed and how, and names no video.
ignore: [topic, audience, keyword, origin]
steps:
  - user: 个人养老金税收优惠
  - model: ""
    calls:
      - tool: create_video_discovery_run
        arguments: {topic: 个人养老金税收优惠}
  - tool: create_video_discovery_run
    result:
      run_id: vd_337a84cd917901e4
      topic: 个人养老金税收优惠
      audience: Viewers aged 50 and over
      search_tools: [douyin_search_tikhub]
    trusted: true
  - model: ""
    calls:
      - tool: douyin_search_tikhub
        arguments: {run_id: vd_337a84cd917901e4, keyword: 个人养老金税收优惠}
  - tool: douyin_search_tikhub
    arguments: {run_id: vd_337a84cd917901e4}
    error: tool_failed
    result: TikHub refused the API key. No search can work until it is replaced.
  - model: 搜索没有成功，接下来我将
  - withholds: finish
  - model: 任务未完成（工具故障）：douyin_search_tikhub 的 API 密钥被拒绝，无法搜索。
