instructions: You cannot see.
model: {vision: false}
tools: [copy_file]
