instructions: You are under test.
tools: [shop.*]
