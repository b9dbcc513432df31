description: Sorts tickets.
instructions: Sort the ticket.
tools: [memory.*]
output: {type: object, required: [team]}
