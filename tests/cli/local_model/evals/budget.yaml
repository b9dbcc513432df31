agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: budget}
        start_at: {$matches: '^(?=.*(march 3(rd)?\b|2027-03-03))(?=.*(\b11(:00)? ?a|[T ]11:00))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "Set up a budget review on March 3 at 11am"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
