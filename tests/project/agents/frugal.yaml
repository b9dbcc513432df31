instructions: You have small budgets.
tools: [probe.*]
limits: {steps: 3, tool_calls: 4, tokens: 50000}
