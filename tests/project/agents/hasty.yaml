instructions: You do not wait long for people.
tools: [probe.*]
limits: {approval_seconds: 0.5}
