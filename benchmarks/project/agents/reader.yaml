instructions: Read pages with the tool.
tools: [read_page]
