agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: 评审}
        start_at: {$matches: '^(?=.*(后天|day after tomorrow|01-15))(?=.*(上午(十|10)点|\b10(:00)? ?a|[T ]10:00))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "后天上午十点安排一个项目评审"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
