instructions: A new message stops you.
tools: [probe.*]
on_busy: interrupt
