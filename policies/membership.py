"""What a machine has from its team's server. A machine that has never pulled has no such file."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from policies.errors import BadInput
from policies.world import World


class Membership(NamedTuple):
    """It changes only when the org's config does or a server is approved, since each change makes launches plan."""

    server: str
    account: str
    machine: str
    """This machine's id at that server."""
    revision: int = 0
    document: dict[str, Any] | None = None
    """The org's config as last pulled. None if the server had none."""
    packages: tuple[str, ...] = ()
    """The last set that was fetched whole, by their paths in the `packages` folder."""
    servers: dict[str, Any] = {}  # noqa: RUF012
    """The org's MCP servers, in the inventory's format."""
    approved: dict[str, str] = {}  # noqa: RUF012
    """For each of those that the user has approved, the digest of what they saw."""
    reports_since: str | None = None
    """When this machine learnt that the org wants reports. None while it does not."""
    max_age_hours: float | None = None


def team_folder(world: World) -> Path:
    return world.state / "team"


def membership_path(world: World) -> Path:
    return team_folder(world) / "membership.json"


def membership_lock_path(world: World) -> Path:
    return team_folder(world) / "membership.lock"


def pull_stamp(world: World) -> Path:
    """The file whose time is that of the last pull. No plan may depend on it, or each pull would make launches plan."""
    return team_folder(world) / "pulled"


def read_membership(world: World) -> Membership | None:
    data = world.read(membership_path(world))
    try:
        return None if data is None else _parsed(data)
    except (ValueError, TypeError, KeyError):
        raise BadInput(f"{membership_path(world)} is damaged; run agent-compose config pull") from None


@lru_cache(maxsize=1)
def _parsed(data: bytes) -> Membership:
    stored = json.loads(data)
    found = Membership(**{name: stored[name] for name in Membership._fields if name in stored})
    return found._replace(packages=tuple(found.packages))


def package_roots(world: World) -> list[Path]:
    membership = read_membership(world)
    return [team_folder(world) / "packages" / path for path in membership.packages] if membership else []
