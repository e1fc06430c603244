"""Where this user keeps what each named grant opens."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from policies import IS_MACOS
from policies.sandbox.grants import GRANTS, MOVED_BY, Grant
from policies.sandbox.terms import path_in
from policies.world import World, directory_from
from supervisor.sandbox.builder import ReachBuilder, is_too_wide
from supervisor.sandbox.real_paths import RealPaths

_CREDENTIAL = re.compile(rb"_auth|authtoken|authident|password|token\s*=|://[^/\s@]+@", re.I)
_WITH_LINKED_SECRETS = (".ssh", ".aws", ".kube", ".docker", ".oci", "gh", "glab-cli", "doctl")
_SOCKET_PREFIX = re.compile(r"^unix:(//|path=)")


def hidden_by(world: World, grant: Grant) -> Iterator[Path]:
    yield from locate(world, grant.paths)
    for variable in grant.located_by:
        value = _SOCKET_PREFIX.sub("", world.variable(variable) or "")
        for part in value.split(":") if variable == "KUBECONFIG" else [value]:
            # Addresses carry options after a comma, and /dev/null is how people switch a file off.
            if part.startswith("/") and not part.startswith("/dev/"):
                yield Path(os.path.normpath(part.partition(",")[0]))


def has_stand_ins(grant: Grant) -> bool:
    return grant.stand_ins == "everywhere" or (grant.stand_ins == "linux" and not IS_MACOS)


def given_whole(builder: ReachBuilder, grant: Grant, paths: list[Path]) -> list[Path]:
    """Those of a held grant's paths that the seat gets as they are. Naming one in a further grant makes it so."""
    if not has_stand_ins(grant):
        return paths
    named = [*locate(builder.world, grant.whole), *map(Path, filter(None, map(path_in, builder.terms.allow)))]
    places = set(map(builder.real.of, named))
    inside = [each for each in named if not set(paths).isdisjoint(each.parents)]
    return [path for path in paths if builder.real.of(path) in places] + inside


def opens_way_out(world: World, granted: str) -> bool:
    """Whether a path is at, above or beneath a place where a service listens that runs commands for its callers."""
    real = RealPaths(world)
    path = real.of(Path(granted))
    if is_too_wide(world, real, path):  # it can only be read, and then the sockets in it stay closed
        return False
    for grant in (each for each in GRANTS.values() if each.leaves_sandbox):
        # Those in the directories of settings and data are only logins.
        sockets = tuple(each for each in grant.paths if not each.startswith((".config/", ".local/")))
        for place in map(real.of, hidden_by(world, grant._replace(paths=sockets))):
            if place.is_relative_to(path) or (path.is_relative_to(place) and not is_too_wide(world, real, place)):
                return True
    return False


def linked_from(builder: ReachBuilder, paths: list[Path]) -> Iterator[Path]:
    """The links in these directories that lead to files or within the home, as into a repository of dotfiles."""
    for path in paths:
        # Browsers, and directories of sockets, have links that change all the time and lead to no secret.
        if path.name in _WITH_LINKED_SECRETS and builder.kind(path) == "directory":
            links = (path / name for name, kind in builder.world.entries(path).items() if kind == "link")
            for link in links:
                real = builder.through_trusted_links(link) if builder.kind(link) in ("file", "directory") else None
                if real and (builder.kind(link) == "file" or builder.home in real.parents):
                    yield link


def holds_credential(world: World, path: Path) -> bool:
    return world.kind(path) == "file" and bool(_CREDENTIAL.search(world.read(path) or b""))


def locate(world: World, patterns: tuple[str, ...]) -> Iterator[Path]:
    for pattern in patterns:
        names = Template(pattern).get_identifiers()
        values = {name: str(os.getuid()) if name == "UID" else world.variable(name) for name in names}
        if all(values.values()):
            text = Template(pattern).substitute(values)
            yield world.home / text
            for variable, default in MOVED_BY.items():
                if text.startswith(f"{default}/") and world.variable(variable):
                    yield directory_from(world, variable, default) / text.removeprefix(f"{default}/")
