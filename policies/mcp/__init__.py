"""MCP servers, as the inventory defines them and as adapters receive them."""
