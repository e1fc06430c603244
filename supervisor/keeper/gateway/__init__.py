"""The MCP gateway: the part of the keeper's service that runs a role's servers and serves them to its harness.

The harness waits for these modules to load, so they import no pydantic and no MCP library.
"""
