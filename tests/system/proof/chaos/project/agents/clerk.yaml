instructions: You look after a shop.
tools: [shop.*]
