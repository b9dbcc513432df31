instructions: Count.
output: {type: object, properties: {n: {type: integer}}, required: [n]}
