instructions: You look after a shop.
tools: [shop.*]
limits: {approval_seconds: 10}
