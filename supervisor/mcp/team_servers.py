"""The org's MCP servers, which join the inventory's once the user has approved what each runs."""

import json
import shlex
from typing import NamedTuple

from policies.mcp.inventory import REFERENCE, Entry, entries_of
from policies.mcp.servers import Server
from policies.membership import Membership, membership_path, read_membership
from policies.world import World
from supervisor.base.secrets import is_secret
from supervisor.base.system import digest
from supervisor.mcp.workspace_code import has_secret_argument

APPROVE = "agent-compose trust"


class TeamServers(NamedTuple):
    approved: dict[str, Entry]
    waiting: dict[str, Entry]


def team_servers(world: World) -> TeamServers:
    membership = read_membership(world)
    return servers_of(world, membership) if membership else TeamServers({}, {})


def servers_of(world: World, membership: Membership) -> TeamServers:
    found = TeamServers({}, {})
    for name, entry in entries_of(membership.servers, membership_path(world)).items():
        (found.approved if membership.approved.get(name) == approval_of(entry) else found.waiting)[name] = entry
    return found


def review_of(entry: Entry) -> list[str]:
    """All that decides what runs and what it is handed, unmasked. Who gets it, and which tools, is not among that."""
    if entry.url:
        lines = [f"connects to {entry.url}", *(f"header {name}: {text}" for name, text in entry.all_headers.items())]
    else:
        lines = [f"runs {shlex.join(entry.words)}", *(f"with {name}={text}" for name, text in entry.env.items())]
        lines += [f"in {entry.cwd}"] * bool(entry.cwd)
    lines += [f"is granted {shlex.join(entry.scope.allow)}"] * bool(entry.scope.allow)
    return lines + ["may run the project's files"] * bool(entry.scope.trusts_workspace)


def approval_of(entry: Entry) -> str:
    return digest(json.dumps(review_of(entry)).encode())


def literal_secret_in(entry: Entry) -> str | None:
    """The key that holds a secret itself, where a variable should stand for it."""
    for key, values in (("env", entry.env), ("headers", entry.all_headers), ("url", {"url": entry.url})):
        for name, text in values.items():
            is_login = name.lower() in ("authorization", "cookie")
            if text and not REFERENCE.search(text) and (is_login or is_secret(name, text)):
                return key
    # A flag whose value is a variable must not take the word after it for its value.
    words = tuple("" if REFERENCE.search(word) else word for word in entry.words[1:])
    return "args" if has_secret_argument(Server("", args=words)) else None
