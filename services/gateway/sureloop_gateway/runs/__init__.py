"""From a client's request to a command for the agent loop."""
