instructions: Add numbers with the tool.
tools: [add]
