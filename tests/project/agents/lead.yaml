instructions: You lead.
tools: [probe.*, hand_to_staff]
agents: [deputy]
handoffs: [deputy]
