"""Finding and reading the config files of all four scopes."""

import contextlib
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from policies.config.layers import CHECKOUT_SCOPES, FILE_NAMES, ConfigLayer, Document, Scope, layer_of, parse_document
from policies.config.resolver import Resolution, resolve
from policies.errors import BadInput, Failure, cause_of
from policies.formats.documents import decode
from policies.membership import membership_lock_path, read_membership
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.config.checkout import Checkout, checkout_of

FOLDER = ".oxagen"
SYSTEM_FILE = Path("/etc/oxagen/managed.json")


class ScopeFile(NamedTuple):
    """One file. It is absent if it has neither a layer nor a problem."""

    scope: Scope
    path: Path
    layer: ConfigLayer | None = None
    problem: str | None = None

    @property
    def present(self) -> bool:
        return bool(self.layer or self.problem)

    @property
    def directory(self) -> Path:
        """The directory that holds `.oxagen`."""
        return self.path.parents[1]


class ConfigFiles(NamedTuple):
    checkout: Checkout
    files: tuple[ScopeFile, ...]
    """In lock order. The machine's org file is listed only if it is there."""

    def of(self, scope: Scope) -> ScopeFile:
        return next(file for file in reversed(self.files) if file.scope == scope)

    def layers(self, *scopes: Scope) -> list[ConfigLayer]:
        """The readable layers of these scopes, or of all."""
        return [file.layer for file in self.files if file.layer and file.scope in (scopes or FILE_NAMES)]

    def problems(self, *scopes: Scope) -> list[str]:
        return [file.problem for file in self.files if file.problem and file.scope in (scopes or FILE_NAMES)]

    def require(self, *scopes: Scope) -> None:
        """Fail if a file of these scopes, or of any, is unreadable."""
        for problem in self.problems(*scopes):
            raise BadInput(problem)


def config_files(world: World) -> ConfigFiles:
    """Every scope's file. An absent one has the path at which it would be made."""
    checkout = checkout_of(world)
    files = [file for file in [_system_file(world)] if file.present]
    files += [_org_file(world), _personal_file(world, "user")]
    folders = [up / FOLDER for up in checkout.directories if _has_folder(world, checkout, up)]
    for scope in CHECKOUT_SCOPES:
        candidates = (_read(world, scope, folder / FILE_NAMES[scope]) for folder in folders)
        absent = ScopeFile(scope, (checkout.root or world.cwd) / FOLDER / FILE_NAMES[scope])
        files.append(next((file for file in candidates if file.present), absent))
    return ConfigFiles(checkout, tuple(files))


def readable_config_files(world: World) -> ConfigFiles:
    """Every scope's file. An unreadable one fails, since any of them may hold a lock."""
    found = config_files(world)
    found.require()
    return found


def resolved_config(world: World) -> Resolution:
    """All scopes merged: `.config` is typed, and `.leaves` has each value's provenance."""
    return resolve(readable_config_files(world).layers())


def holds_document(world: World, path: Path, document: Document) -> bool:
    """Whether a file says just that, whatever its layout and comments."""
    from policies.config.merge import same  # only a machine that has joined a team asks

    try:
        data = world.read(path)
        return bool(data and same(parse_document(decode(data, path), path), document))
    except (BadInput, OSError):
        return False


def _personal_file(world: World, scope: Scope) -> ScopeFile:
    path = world.home / FOLDER / FILE_NAMES[scope]
    return _read(world, scope, path) if world.status(path.parent) else ScopeFile(scope, path)


def _org_file(world: World) -> ScopeFile:
    file = _personal_file(world, "org")
    if (checked := _as_pulled(world, file)) is not file:
        # A pull may be between its two writes. A seat cannot take the lock.
        with contextlib.suppress(OSError, Failure), Lock(membership_lock_path(world)):
            return _as_pulled(world, _personal_file(world, "org"))
    return checked


def _as_pulled(world: World, file: ScopeFile) -> ScopeFile:
    """On a machine that has joined a team, an org file that is missing or altered counts as unreadable."""
    try:
        membership = read_membership(world)
    except (BadInput, OSError) as error:
        return ScopeFile("org", file.path, problem=cause_of(error))
    if not membership or membership.document is None or holds_document(world, file.path, membership.document):
        return file
    state = "is not as it was pulled" if file.present else "is missing"
    return ScopeFile(
        "org", file.path, problem=f"{file.path} {state}; a launch or agent-compose config pull restores it"
    )


def _has_folder(world: World, checkout: Checkout, directory: Path) -> bool:
    try:
        status = world.status(directory / FOLDER)
    except OSError:  # reading the files in it names the cause
        return True
    if status is None:
        return False
    owner, _ = status
    # Above the checkout, as in /tmp, another user could have put it there.
    return checkout.holds(directory) or directory == world.cwd or owner in (0, os.getuid())


def _system_file(world: World) -> ScopeFile:
    try:
        status = world.status(SYSTEM_FILE)
    except OSError as error:
        return ScopeFile("org", SYSTEM_FILE, problem=f"{cause_of(error)}; make it readable")
    if status is None:
        return ScopeFile("org", SYSTEM_FILE)
    # Inside a sandbox's user namespace root has another number, which /etc shows.
    root, _ = world.status(SYSTEM_FILE.parents[1]) or (0, 0)
    owner, mode = status
    if owner != root or mode & 0o022:
        problem = f"{SYSTEM_FILE}: others than root can write it; give it to root with mode 644"
        return ScopeFile("org", SYSTEM_FILE, problem=problem)
    return _read(world, "org", SYSTEM_FILE, str(SYSTEM_FILE))


def _read(world: World, scope: Scope, path: Path, name: str | None = None) -> ScopeFile:
    try:
        data = world.read(path)
        if data is not None:
            return ScopeFile(scope, path, _layer(scope, path, name, data))
        if scope not in CHECKOUT_SCOPES and world.links(path.parent, (path.name,))[0]:
            raise BadInput(f"{path}: a link to a file that is not there; restore or remove it")
    except BadInput as error:
        return ScopeFile(scope, path, problem=str(error))
    except OSError as error:
        return ScopeFile(scope, path, problem=f"{cause_of(error)}; make it readable")
    return ScopeFile(scope, path)


@lru_cache(maxsize=8)
def _layer(scope: Scope, path: Path, name: str | None, data: bytes) -> ConfigLayer:
    """Parse and check a file. It is cached, because each launch step and each write reads the files for itself."""
    text = decode(data, path)
    if scope == "org" and not text.strip():
        raise BadInput(f"{path}:1: empty, as after a failed delivery; restore or remove it")
    return layer_of(scope, parse_document(text, path), path, name)
