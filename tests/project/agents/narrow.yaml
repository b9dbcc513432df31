instructions: Help.
tools: [probe.*]
tool_search: true
limits: {context_tokens: 8000}
