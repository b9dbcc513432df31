instructions: You have little time.
tools: [probe.*]
limits: {seconds: 2}
