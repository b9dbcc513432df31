instructions: You have a second model.
model: {name: openai/first, temperature: 0.2, fallbacks: [openai/second]}
guards: {stall_seconds: 2, circuit_breaker: false}
