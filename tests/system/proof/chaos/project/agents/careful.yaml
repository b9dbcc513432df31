instructions: You look after a shop.
tools: [shop.*]
limits: {approval_seconds: 10}
context: [shop.whoami]
checks: {input: [shop.screen], output: [shop.redact]}
