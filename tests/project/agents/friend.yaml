instructions: Help.
tools: [memory.*]
summary: true
limits: {context_tokens: 4000}
