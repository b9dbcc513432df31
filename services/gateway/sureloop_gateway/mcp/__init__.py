"""An agent as an MCP server. The `mcp` package is optional and slow to import, so none of it is used."""
