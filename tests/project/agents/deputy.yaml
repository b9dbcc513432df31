description: Does what it is given.
instructions: You are the deputy.
tools: [probe.*, office.pay_back]
agents: [probe]
