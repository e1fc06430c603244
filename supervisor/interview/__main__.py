"""The interview's MCP server, as a harness starts it."""

from supervisor.interview.server import mcp_server
from supervisor.storage.recorder import Recorder

mcp_server(Recorder.of_caller()).run()
