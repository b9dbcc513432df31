agent: assistant
time: 2027-01-13T09:00:00-06:00
caller: {timezone: America/Chicago}
expect:
  ending: completed
steps:
  - user: "good morning!"
