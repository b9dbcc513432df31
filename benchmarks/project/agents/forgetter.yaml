instructions: Add numbers with the tool.
tools: [add]
limits:
  context_tokens: 24000
