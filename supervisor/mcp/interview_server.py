"""How a harness starts our MCP server. A launch imports this, and not the SDK."""

import sys
from collections.abc import Iterable

from policies.mcp.servers import SeatServer
from policies.world import World
from supervisor.base.environment import KEEPER

NAME = "acompose-settings"
SEARCH_URL = "AGENT_COMPOSE_SEARCH_URL"
FETCH_PRIVATE = "AGENT_COMPOSE_FETCH_PRIVATE"
_PROXIES = [case(f"{name}_proxy") for name in ("http", "https", "all", "no") for case in (str.lower, str.upper)]


def server_for(world: World, denied_tools: Iterable[str] = ()) -> SeatServer:
    # -E and -P keep the project's own modules from shadowing ours.
    args = ("-EP", "-m", "supervisor.interview", *denied_tools)
    # Some harnesses clear a server's environment, and with it the way back to the real home.
    env, passed = {"HOME": str(world.home)}, (KEEPER, SEARCH_URL, FETCH_PRIVATE, *_PROXIES)
    return SeatServer(NAME, sys.executable, args, env, str(world.cwd), passed=passed, required=True)
