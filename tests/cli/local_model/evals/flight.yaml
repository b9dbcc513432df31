agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls:
    - tool: create_calendar_event
      arguments:
        title: {$matches: denver}
        start_at: {$matches: '^(?=.*(april 20|2027-04-20))(?=.*(\b6:45 ?a|[T ]06:45))'}
ignore: [title, start_at, end_at, duration_minutes, location, notes, when]
steps:
  - user: "new event: flight to Denver, April 20 at 6:45am"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
  - {tool: create_calendar_event, question: {message: "Add it?"}}
  - approve: create_calendar_event
  - {tool: create_calendar_event, result: Created., trusted: true}
