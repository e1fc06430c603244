"""The grants that `allow --remember` keeps for a repository. They lie in our state, which no seat can write."""

import json
from collections.abc import Iterable
from pathlib import Path

from policies.errors import BadInput
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.storage.state import name_for

GIVER = "allow --remember"


def remembered_for(world: World, repository: Path) -> list[str]:
    path = _path(world, repository)
    try:
        grants = json.loads(world.read(path) or b'{"allow": []}')["allow"]
        if isinstance(grants, list) and all(isinstance(grant, str) for grant in grants):
            return grants
    except (ValueError, LookupError, TypeError):
        pass
    raise BadInput(f"{path} is damaged; remove it, then use allow --remember again")


def remember(world: World, repository: Path, grants: Iterable[str], *, forget: bool = False) -> list[str]:
    """Add the grants or take them out, and return those for which that was a change."""
    path = _path(world, repository)
    with Lock(make_private_directory(path.parent), is_directory=True):
        before = remembered_for(world.unrecorded(), repository)
        changed = [grant for grant in dict.fromkeys(grants) if (grant in before) == forget]
        if changed:
            now = [grant for grant in before if grant not in changed] if forget else before + changed
            write_file(path, json.dumps({"repository": str(repository), "allow": now}, indent=2) + "\n", 0o600)
    return changed


def _path(world: World, repository: Path) -> Path:
    return world.state / "workspaces" / f"{name_for(str(repository))}.grants"
