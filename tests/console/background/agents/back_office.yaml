description: Does the paperwork.
instructions: Do the task.
tools: [shop.*, ask_user]
agents: [shop]
