instructions: You serve members only.
tools: [pay]
scopes: [member]
