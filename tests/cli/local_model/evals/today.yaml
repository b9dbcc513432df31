agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
  calls: [list_calendar_events]
ignore: [when]
steps:
  - user: "show me my schedule for today"
  - {tool: list_calendar_events, result: There are no events., trusted: true}
