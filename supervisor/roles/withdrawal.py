"""Taking a repo-scope projection out again."""

import os
from pathlib import Path

from policies.errors import Failure
from policies.world import World
from supervisor.roles.layout_table import layout_named
from supervisor.roles.projection_changes import Changes, apply
from supervisor.roles.projection_ownership import Ownership
from supervisor.roles.projection_records import SIDECAR, read_sidecar
from supervisor.roles.projection_target import ProjectionTarget


def withdraw(world: World, target: Path) -> tuple[int, list[str]]:
    """Remove the files that we wrote. Returns their number, and where local edits were saved."""
    layout = read_sidecar(world, target).get("layout")
    if not isinstance(layout, str):
        raise Failure(f"{target} holds no projection; name the directory that has {SIDECAR}")
    place, changes = ProjectionTarget(Path(os.path.realpath(target))), Changes()
    with place.locked():
        ownership = Ownership(world, place, layout_named(world, layout).repo)
        for path in sorted(ownership.digests):
            found = place.look(path)
            if found and found.content and not found.linked and ownership.owns(path, found):
                changes.removed.append(path)
                if ownership.edited(path, found):
                    changes.edits[path] = found.content
        saved = apply(place, changes, b"{}\n", claim=lambda: None)
        place.remove(SIDECAR)
    return len(changes.removed), saved
