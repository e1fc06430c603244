"""The interview's MCP server, as a harness starts it. Its arguments are globs of the tools that policy denies."""

import sys

from supervisor.interview.server import mcp_server
from supervisor.storage.recorder import Recorder

mcp_server(Recorder.of_caller(), sys.argv[1:]).run()
