description: Finds who can help.
instructions: Pass the work on.
tools: [hand_to_staff]
agents: [back_office]
handoffs: [shop]
