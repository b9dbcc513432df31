instructions: You must pass an audit.
tools: [probe.*]
finish:
  requires:
    - {tool: audit, where: can_finish, voided_by: [save]}
    - {tool: [ping, search]}
  give_up: 任务未完成（工具故障）
  refusals: 2
