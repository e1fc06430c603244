"""Placing a bundle at a harness's load points, and judging what an earlier launch placed."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from policies.composition import EXECUTABLE, Bundle, Content, Tree, digest_of
from policies.documents import read_text
from policies.errors import Failure
from policies.layouts import Layout, LoadPoints
from policies.world import World
from supervisor.compose import projection_records as records
from supervisor.compose.layout_table import all_layouts, layout_named
from supervisor.compose.link_guard import LinkGuard
from supervisor.compose.projection_changes import Changes, apply
from supervisor.compose.projection_ownership import Ownership
from supervisor.compose.projection_records import FOLDER, SIDECAR, Record
from supervisor.compose.projection_target import Found, Target
from supervisor.compose.skill_trees import ENTRY, MAX_BUNDLE_BYTES, loadable
from supervisor.handoff.terminal import say
from supervisor.storage.locks import locked

__all__ = ["all_layouts", "bundles_in_use", "last_known_good", "layout_named", "project", "projected_bundle"]

# Not `*`: people keep their requests in this directory too.
_GITIGNORE = b"/.gitignore\n/.stage-*\n/lock\n/projection.json\n/saved/\n"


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
    place = Target(Path(os.path.realpath(target)))
    _check_target(world, place.root, bundle, scope)
    with _held(world, place):
        ownership = Ownership(world, place, points)
        wanted, names = _wanted(world, place, ownership, bundle, points, target)
        changes, matching, earlier = _compare(world, place, ownership, wanted)
        owned = {path: wanted[path].digest for path in sorted(wanted) if path not in matching}
        sidecar = _sidecar(place, bundle, layout, owned)
        record = Record(
            target=str(place.root),
            layout=layout.name,
            scope=scope,
            bundle=str(bundle.directory),
            names=[bundle.identity.role, *bundle.identity.aliases],
            request=os.path.realpath(world.cwd / request) if request else None,
            sidecar=digest_of(sidecar),
            files=owned,
            matching={path: content.digest for path, content in matching.items()},
            earlier=earlier,
        )
        if changes or record != ownership.record or sidecar != ownership.sidecar:
            saved = apply(place, changes, sidecar, claim=lambda: records.write_record(world, record))
            say(*(f"a local edit was saved as {target / path}" for path in saved))
        for path, content in (wanted | matching).items():
            world.wrote(target / names[path], content.data)
            if content.executable:
                world.status(target / names[path])
        world.wrote(target / SIDECAR, sidecar)
    return len(wanted)


def projected_bundle(world: World, target: Path) -> Path | None:
    """The bundle that the sidecar names."""
    bundle = records.read_sidecar(world, world.cwd / target).get("bundle")
    return Path(bundle) if bundle and isinstance(bundle, str) else None


def last_known_good(world: World, target: Path, layout: Layout, role: str | None, request: Path | None = None) -> Path:
    """The bundle of a whole repo-scope projection of `role`. With no role, `request` must be what asked for it."""
    target = world.cwd / target
    if world.kind(target / SIDECAR) != "file":
        raise Failure(f"{target} has no earlier projection")
    with _held(world, Target(Path(os.path.realpath(target)))):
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


def bundles_in_use(world: World) -> set[Path]:
    """The bundle of every projection that is still in place."""
    names = world.entries(records.records_directory(world), ignore=(".",))
    known = filter(None, (records.read_record(world, name.removesuffix(".json")) for name in names))
    return {Path(record.bundle) for record in known if world.kind(Path(record.target, SIDECAR)) != "absent"}


def _check_target(world: World, root: Path, bundle: Bundle, scope: str) -> None:
    if root.is_relative_to(os.path.realpath(bundle.directory)):
        raise Failure(f"{root} is inside the bundle; choose another target")
    if scope == "repo" and not any((up / ".git").exists() for up in (root, *root.parents)):
        # Harnesses read instructions from above a checkout, so the role would reach every one beneath.
        below = next((found for pattern in ("*/.git", "*/*/.git") for found in root.glob(pattern)), None)
        if below:
            raise Failure(f"{root} is no repository and holds one, {below.parent}; project into a repository")


@contextlib.contextmanager
def _held(world: World, place: Target) -> Iterator[None]:
    folder = place.root / FOLDER
    if folder.is_symlink() or (folder / "lock").is_symlink():
        raise Failure(f"{folder} or its lock is a link; remove the link")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if place.look(f"{FOLDER}/.gitignore") is None:
            place.write(f"{FOLDER}/.gitignore", Content(_GITIGNORE))
        yield


def _wanted(
    world: World, place: Target, ownership: Ownership, bundle: Bundle, points: LoadPoints, target: Path
) -> tuple[Tree, dict[str, str]]:
    """The files by their real place in the target, and the name by which a harness reaches each."""
    compiled = bundle.delivery == "compiled"
    first = (compiled and points.compiled) or points.instructions
    document = bundle.instructions
    for name in (first, *points.additions):
        parent, _, leaf = name.rpartition("/")
        path = place.load_directory(parent) + leaf
        if name == first:
            document += "".join(_carried(world, ownership, target, other) for other in points.displaces)
        content = Content((document if name == first else bundle.instructions).encode(errors="surrogateescape"))
        found = place.look(path)
        if found is None or (found.content and found.content.data == content.data):
            break
        if ownership.wrote(path, found.content) or ownership.edited(path, found):
            break
        world.kind(target / name)  # once it is gone, the projection belongs there
    else:
        raise _foreign(target / first)
    wanted, names = {path: content}, {path: name}
    if not compiled:
        skills = place.load_directory(points.skills)
        for skill in bundle.skills:
            for file, content in bundle.trees[skill].items():
                wanted[f"{skills}{skill}/{file}"] = content
                names[f"{skills}{skill}/{file}"] = f"{points.skills}/{skill}/{file}"
    return wanted, names


def _carried(world: World, ownership: Ownership, target: Path, name: str) -> str:
    """The project's own instructions that ours would stop from loading."""
    if world.kind(target / name) != "file":
        return ""
    real = LinkGuard(world, target).real(target / name)
    found = Found(Content(world.unrecorded().read(real) or b""))
    if ownership.wrote(name, found.content) or ownership.edited(name, found):
        world.forget(target / name, real)  # another layout's projection, about to be removed
        return ""
    return f"\n# From the project's {name}\n\n{read_text(world, real) or ''}"


def _compare(world: World, place: Target, ownership: Ownership, wanted: Tree) -> tuple[Changes, Tree, dict[str, str]]:
    """What to change, the files that are not ours and already right, and the digests of what changes."""
    changes = Changes()
    matching: Tree = {}
    earlier: dict[str, str] = {}
    for path in sorted(ownership.digests.keys() - wanted.keys()):
        found = place.look(path)
        if found and found.content and (not found.linked or (place.root / path).is_symlink()):
            if ownership.edited(path, found):
                changes.edits[path] = found.content
            if path in changes.edits or ownership.wrote(path, found.content):
                changes.removed.append(path)
                earlier[path] = found.content.digest
    for path, content in wanted.items():
        found = place.look(path)
        seen = found and found.content
        if found is None:
            changes.new[path] = content
        elif seen is None:
            in_the_way = [old for old in changes.removed if old.startswith(f"{path}/") or path.startswith(f"{old}/")]
            if not in_the_way:
                raise _foreign(place.root / path)
            changes.in_the_way += in_the_way
            changes.new[path] = content
        elif _may_replace(world, place, ownership, path, found, instructions=path == next(iter(wanted))):
            update = Content(content.data, _mode(seen, content, ownership.made_executable(path)))
            if update == seen:
                continue
            earlier[path] = seen.digest
            if found.linked:
                changes.linked[os.path.realpath(place.root / path)] = update
            else:
                changes.replaced[path] = update
            if seen.data != content.data and ownership.edited(path, found):
                changes.edits[path] = seen
        elif _says_the_same(path, seen, content):
            matching[path] = seen
        else:
            raise _foreign(place.root / path)
    return changes, matching, earlier


def _may_replace(world: World, place: Target, owner: Ownership, path: str, found: Found, instructions: bool) -> bool:
    if not found.linked:
        return owner.wrote(path, found.content) or owner.edited(path, found)
    # A linked skill with our content may be the very source that we copied, so only instructions are followed.
    in_state = Path(os.path.realpath(place.root / path)).is_relative_to(os.path.realpath(world.state))
    return instructions and not in_state and owner.wrote(path, found.content)


def _says_the_same(path: str, seen: Content, wanted: Content) -> bool:
    parent, _, name = path.rpartition("/")
    if seen.data != wanted.data and name == ENTRY:
        return loadable(parent.rpartition("/")[2], seen.data)[0] == wanted.data
    return seen.data == wanted.data


def _mode(seen: Content, wanted: Content, was_executable: bool) -> int:
    """The mode that the file has, with the execute bits following its source."""
    if wanted.executable:
        return seen.mode if seen.executable else seen.mode | (seen.mode & 0o444) >> 2
    return seen.mode & ~0o111 if was_executable else seen.mode


def _foreign(path: Path) -> Failure:
    return Failure(f"{path} is not a file that agent-compose wrote, so it stays; move it, or use a session home")


def _sidecar(place: Target, bundle: Bundle, layout: Layout, owned: dict[str, str]) -> bytes:
    fields = {"layout": layout.name, "bundle": str(bundle.directory), "role": bundle.identity.role}
    sidecar = {**fields, "record": records.record_id(place.root), "files": list(owned), "digests": owned}
    return json.dumps(sidecar).encode() + b"\n"
