instructions: You help in a shop.
tools: [shop.*]
agents: [teller]
