"""Where this user keeps what each named grant opens."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from policies.sandbox.grants import MOVED_BY, Grant
from policies.world import World, directory_from
from supervisor.sandbox.builder import ReachBuilder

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


def linked_from(builder: ReachBuilder, paths: list[Path]) -> Iterator[Path]:
    """The links in these directories that lead to files, as into a repository of dotfiles."""
    for path in paths:
        # Browsers, and directories of sockets, have links that change all the time and lead to no secret.
        if path.name in _WITH_LINKED_SECRETS and builder.kind(path) == "directory":
            links = (path / name for name, kind in builder.world.entries(path).items() if kind == "link")
            yield from (link for link in links if builder.kind(link) == "file" and builder.through_trusted_links(link))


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
