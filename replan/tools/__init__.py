"""Python functions and MCP tools that a node can call."""
