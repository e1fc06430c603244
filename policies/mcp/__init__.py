"""MCP servers: `inventory` is the file that defines them, and `servers` is what an adapter receives."""
