instructions: Help.
tools: [probe.add]
claims: [tier]
context: [office.customer]
checks: {input: [office.screen], output: [office.screen]}
