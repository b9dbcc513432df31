instructions: You work in a shop.
tools: [shop.*, calendar.*, tables.*]
limits: {seconds: 3600}
