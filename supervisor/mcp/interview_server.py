"""How a harness starts our MCP server. A launch imports this, and not the SDK."""

import sys

from policies.mcp.servers import Server
from policies.world import World

NAME = "acompose-settings"
SEARCH_URL = "AGENT_COMPOSE_SEARCH_URL"
FETCH_PRIVATE = "AGENT_COMPOSE_FETCH_PRIVATE"


def server_for(world: World) -> Server:
    # Some harnesses clear a server's environment, and with it the way back to the real home.
    env = {"HOME": str(world.home)}
    env |= {name: value for name in (SEARCH_URL, FETCH_PRIVATE) if (value := world.variable(name))}
    # -E and -P keep the project's own modules from shadowing ours.
    return Server(NAME, sys.executable, ("-EP", "-m", "supervisor.interview"), env, str(world.cwd), required=True)
