"""What a project needs from outside its workspace and a seat would not find, such as a library beside it."""

import contextlib
import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput
from policies.formats.documents import read_text
from policies.formats.git_layout import git_directories_of
from policies.formats.manifests import reader_for
from policies.sandbox.grants import READ_PREFIX
from policies.world import World, abbreviate, expand, repository_root
from supervisor.config.policy import launch_policy
from supervisor.doctor.finding import Finding
from supervisor.planner.why import rehearse
from supervisor.roles.roster import current_roster
from supervisor.sandbox.builder import is_too_wide
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.width import is_project
from supervisor.storage.recorder import Recorder

_MAX_DIRECTORIES = 20_000
_MAX_DEPENDENCIES = 200
_MAX_FILE_BYTES = 1 << 20
_INSTALLED = ("pyvenv.cfg", *(f"lib/*/site-packages/{each}" for each in ("*.pth", "*.egg-link", "*/direct_url.json")))


class Dependency(NamedTuple):
    grant: str
    sign: str
    """A sentence that says what it really is, and which file names it."""


class _Mention(NamedTuple):
    path: Path
    by: Path


def path_dependencies(world: World) -> Iterator[Finding]:
    for each in absent_dependencies(world):
        remedy = f"launch with --allow {shlex.quote(each.grant)}, or run agent-compose init here to grant it for good"
        yield Finding("warn", each.sign, remedy)


def absent_dependencies(world: World) -> list[Dependency]:
    """Never a hidden path or a whole home: the checkout chooses what is named here."""
    workspace = _workspace(world)
    outside = _outside(world, workspace) if workspace else {}
    if not outside:
        return []
    rules = launch_policy(world, remember=False).rules
    role, harness = next(iter(rules.roles or current_roster(world).roles)), next(iter(rules.harnesses or ["shell"]))
    seat = rehearse(Recorder(dict(os.environ), world.cwd), role, harness).confinement
    found: dict[Path, Dependency] = {}
    for path, by in sorted(outside.items()):
        real = world.resolve(path)
        is_absent = seat and seat.reach.rule_for(real).access in ("absent", "home", "private")
        if is_absent and found.keys().isdisjoint(path.parents):
            shown = abbreviate(world, path)
            really = f", a link to {abbreviate(world, real)}" if abbreviate(world, real) != shown else ""
            sign = f"{abbreviate(world, by)} leads to {shown}{really}, which is absent in a seat"
            found[path] = Dependency(READ_PREFIX + shown, sign)
    return list(found.values())


def _workspace(world: World) -> Path | None:
    """None where no seat would start: people run `init` and `doctor` anywhere."""
    root = repository_root(world)
    if root and not world.home.is_relative_to(root):
        return root
    return world.cwd if not world.home.is_relative_to(world.cwd) and is_project(world, world.cwd) else None


def _outside(world: World, workspace: Path) -> dict[Path, Path]:
    """Each path outside the workspace that is named, with the file that names it. A dependency may name others."""
    found: dict[Path, Path] = {}
    real = RealPaths(world)
    pending = [*_in_tree(world, workspace), *_from_surroundings(world, workspace)]
    for path, by in pending:  # it grows as we go
        with contextlib.suppress(OSError, ValueError):
            if path in found or path.is_relative_to(workspace) or len(found) == _MAX_DEPENDENCIES:
                continue
            if world.kind(path) in ("file", "directory") and not is_too_wide(world, real, real.of(path)):
                found[path] = by
                pending += _in_files(world, (path / name for name in world.entries(path)))
                pending += _alternates(world, path)
    return found


def _in_tree(world: World, workspace: Path) -> Iterator[_Mention]:
    for top, folders, files in islice(os.walk(workspace), _MAX_DIRECTORIES):
        directory = Path(top)
        if "pyvenv.cfg" in files:
            yield from _in_environment(world, directory)
            folders.clear()
            continue
        links = [directory / name for name in (*folders, *files) if os.path.islink(directory / name)]
        yield from (_Mention(Path(os.path.normpath(directory / link.readlink())), link) for link in links)
        yield from _in_files(world, (directory / name for name in files if directory / name not in links))
        if ".git" in (*folders, *files):
            with contextlib.suppress(BadInput, OSError):
                yield from _alternates(world, git_directories_of(world, directory)[1] / "objects")
        if directory.name == "node_modules":  # only what `npm link` makes matters there
            folders[:] = [name for name in folders if name.startswith("@")]
        elif directory.parent.name == "node_modules":
            folders.clear()
        folders[:] = sorted(set(folders) - {".git"})


def _from_surroundings(world: World, workspace: Path) -> Iterator[_Mention]:
    """The active Python environment's editable installs, and a `go.work` above a Go module."""
    for name in filter(None, map(world.variable, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        yield from _in_environment(world, Path(name))
    if world.kind(module := workspace / "go.mod") == "file":
        for file in [up / "go.work" for up in workspace.parents if world.kind(up / "go.work") == "file"][:1]:
            yield _Mention(file, module)
            yield from _in_files(world, [file])


def _in_environment(world: World, top: Path) -> Iterator[_Mention]:
    return _in_files(world, (file for pattern in _INSTALLED for file in top.glob(pattern)))


def _in_files(world: World, files: Iterable[Path]) -> Iterator[_Mention]:
    for file in files:
        if reader := reader_for(file.name):
            with contextlib.suppress(BadInput, OSError, ValueError):  # its own tool says what is wrong with it
                for named in reader(read_text(world, file, _MAX_FILE_BYTES) or "", file):
                    yield _Mention(expand(world, named, file.parent), file)


def _alternates(world: World, objects: Path) -> Iterator[_Mention]:
    """The stores from which git borrows objects, as after `git clone --shared` or `--reference`."""
    with contextlib.suppress(BadInput, OSError):
        lines = (read_text(world, file := objects / "info/alternates", _MAX_FILE_BYTES) or "").splitlines()
        yield from (_Mention(expand(world, line, objects), file) for line in lines if line and line[0] != "#")
