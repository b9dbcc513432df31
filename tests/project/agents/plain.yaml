instructions: Help.
tools: [plain.*]
