instructions: You take one message at a time.
tools: [probe.*]
on_busy: reject
