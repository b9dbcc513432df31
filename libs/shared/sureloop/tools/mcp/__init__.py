"""An MCP server as a toolset. Only `connection`, `lenience` and `transports` import the `mcp` package."""
