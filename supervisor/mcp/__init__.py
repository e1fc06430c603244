"""The MCP inventory: where it is, which servers a role gets, and the edits that `mcp` and `init` make.

Adapters render the selected servers. A launch imports only `selection` and what that needs.
"""
