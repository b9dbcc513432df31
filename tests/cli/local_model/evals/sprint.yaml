agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: sprint}
        start_at: {$matches: '^(?=.*(next tuesday|01-19))(?=.*(\b9:15 ?a|[T ]09:15))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "Could you create an event called Sprint planning next Tuesday at 9:15am?"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
