role: A runner in a relay
goal: Pass the baton
backstory: You have done this before.
model: {name: openai/main, temperature: 0.5}
tools: [add, ping]
stages:
  - {name: intent, tools: [], may_answer: true, model: openai/small, instructions: Work out what is wanted.}
  - {name: execution, task: Do what the brief asks., expected_output: A list of results.}
  - {name: organization, tools: [], model: {temperature: 0}}
