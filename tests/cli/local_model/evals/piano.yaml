agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: piano}
        start_at: {$matches: '^(?=.*(next thursday|01-21))(?=.*(\b5(:00)? ?p|[T ]17:00))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "remind me about the piano lesson next Thursday at 5pm"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
