instructions: You are under test.
tools: [probe.*]
