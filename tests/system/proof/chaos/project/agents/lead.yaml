instructions: You look after a shop, with others.
tools: [shop.*, hand_to_staff]
agents: [helper, teller]
limits: {staff_seconds: 10}
