agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: 李娜}
        start_at: {$matches: '^(?!.*day after)(?=.*(明天|tomorrow|01-14))(?=.*(晚上(七|7)点|\b7(:00)? ?p|[T ]19:00))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "明天晚上七点和李娜吃饭，加到日历里"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
