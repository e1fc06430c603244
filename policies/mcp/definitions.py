"""A server's definition as the planner stores it for the gateway. It holds secrets, so it goes in a 0600 file."""

import json
from dataclasses import asdict

from policies.mcp.servers import Server


def as_text(server: Server) -> str:
    return json.dumps(asdict(server), sort_keys=True)


def from_text(text: str) -> Server:
    fields = json.loads(text)
    fields["args"] = tuple(fields["args"])
    return Server(**fields)
