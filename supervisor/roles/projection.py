"""Placing a bundle at a harness's load points, taking it away, and checking what an earlier launch placed."""

import json
import os
from pathlib import Path
from typing import Literal

from policies.errors import Failure
from policies.roles.composition import EXECUTABLE, Bundle, digest_of
from policies.roles.layouts import Layout
from policies.world import World
from supervisor.base.terminal import say
from supervisor.roles import projection_records as records
from supervisor.roles.layout_table import layout_named
from supervisor.roles.projection_changes import Changes, apply
from supervisor.roles.projection_comparison import Comparison, Ownership
from supervisor.roles.projection_records import FOLDER, SIDECAR, ProjectionRecord
from supervisor.roles.projection_target import ProjectionTarget
from supervisor.roles.skill_trees import MAX_BUNDLE_BYTES


def project(
    world: World,
    bundle: Bundle,
    layout: Layout,
    scope: Literal["repo", "home"],
    target: Path,
    request: Path | None = None,
) -> int:
    """Place the bundle's files and return their number. A refusal comes before any of them is written."""
    target = world.cwd / target
    points = layout.repo if scope == "repo" else layout.home
    place = ProjectionTarget(Path(os.path.realpath(target)))
    _check_target(place.root, bundle, scope)
    if not os.path.lexists(place.root / FOLDER) and place.root.is_dir():
        # The lock is a write too. Refuse before it, unless the files in our way are a quicker launch's.
        try:
            Comparison(world.unrecorded(), place, target, bundle, points)
        except Failure:
            if not os.path.lexists(place.root / FOLDER):
                raise
    with place.locked():
        found = Comparison(world, place, target, bundle, points)
        wanted, matching, changes, ownership = found.wanted, found.matching, found.changes, found.ownership
        owned = {path: wanted[path].digest for path in sorted(wanted) if path not in matching}
        sidecar = _sidecar(place, bundle, layout, owned)
        record = ProjectionRecord(
            target=str(place.root),
            layout=layout.name,
            scope=scope,
            bundle=str(bundle.directory),
            names=[bundle.identity.role, *bundle.identity.aliases],
            request=os.path.realpath(world.cwd / request) if request else None,
            sidecar=digest_of(sidecar),
            files=owned,
            matching={path: content.digest for path, content in matching.items()},
            earlier=found.earlier,
        )
        if changes or record != ownership.record or sidecar != ownership.sidecar:
            saved = apply(place, changes, sidecar, claim=lambda: records.write_record(world, record))
            say(*(f"a local edit was saved as {target / path}" for path in saved))
        for path, content in (wanted | matching).items():
            world.wrote(found.names[path], content.data)
            if content.executable:
                world.status(found.names[path])
        world.wrote(target / SIDECAR, sidecar)
        for name in points.displaces:
            world.kind(target / name)  # another layout's may just have gone
    return len(wanted)


def unproject(world: World, target: Path) -> tuple[int, list[str]]:
    """Remove the files of a repo-scope projection. Returns their number, and where local edits were saved."""
    layout = records.read_sidecar(world, target).get("layout")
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


def last_known_good(world: World, target: Path, layout: Layout, role: str | None, request: Path | None = None) -> Path:
    """The bundle of a whole repo-scope projection of `role`. With no role, `request` must be what asked for it."""
    target = world.cwd / target
    if world.kind(target / SIDECAR) != "file":
        raise Failure(f"{target} has no earlier projection")
    with ProjectionTarget(Path(os.path.realpath(target))).locked():
        record = records.read_record(world, records.record_id(target))
        if record is None:
            raise Failure(f"the projection in {target} was not made here, so it cannot be checked")
        if (record.layout, record.scope) != (layout.name, "repo"):
            raise Failure(f"the projection in {target} is for layout {record.layout} at {record.scope} scope")
        if role is not None and role.lower() not in record.names:
            raise Failure(f"the projection in {target} is of role {record.names[0]}, not {role}")
        if role is None and (request is None or record.request != str(world.resolve(world.cwd / request))):
            raise Failure(f"the projection in {target} came from another request, so its role cannot be checked")
        for path, digest in {**record.files, **record.matching, SIDECAR: record.sidecar}.items():
            data = world.read(target / path, MAX_BUNDLE_BYTES)
            if data is None or digest_of(data) != digest.removesuffix(EXECUTABLE):
                raise Failure(f"{target / path} was {'removed' if data is None else 'changed'} after it was projected")
    return Path(record.bundle)


def _check_target(root: Path, bundle: Bundle, scope: str) -> None:
    if root.is_relative_to(os.path.realpath(bundle.directory)):
        raise Failure(f"{root} is inside the bundle; choose another target")
    if scope == "repo" and not any((up / ".git").exists() for up in (root, *root.parents)):
        # Harnesses read instructions from above a checkout, so the role would reach every one beneath.
        below = next((found for pattern in ("*/.git", "*/*/.git") for found in root.glob(pattern)), None)
        if below:
            raise Failure(f"{root} is no repository and holds one, {below.parent}; project into a repository")


def _sidecar(place: ProjectionTarget, bundle: Bundle, layout: Layout, owned: dict[str, str]) -> bytes:
    fields = {"layout": layout.name, "bundle": str(bundle.directory), "role": bundle.identity.role}
    sidecar = {**fields, "record": records.record_id(place.root), "files": list(owned), "digests": owned}
    return json.dumps(sidecar).encode() + b"\n"
