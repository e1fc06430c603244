"""Where this user keeps what each named grant opens."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from policies.sandbox.grants import MOVED_BY, Grant
from policies.world import World, directory_from

_CREDENTIAL = re.compile(rb"_auth|authtoken|authident|password|token\s*=|://[^/\s@]+@", re.I)
_SOCKET_PREFIX = re.compile(r"^unix:(//|path=)")


def hidden_by(world: World, grant: Grant) -> Iterator[Path]:
    yield from locate(world, grant.paths)
    for variable in grant.located_by:
        value = _SOCKET_PREFIX.sub("", world.variable(variable) or "")
        for part in value.split(":") if variable == "KUBECONFIG" else [value]:
            # Addresses carry options after a comma, and /dev/null is how people switch a file off.
            if part.startswith("/") and not part.startswith("/dev/"):
                yield Path(os.path.normpath(part.partition(",")[0]))
    for path in locate(world, grant.if_secret):
        if world.kind(path) != "file" or holds_credential(world, path):
            yield path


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
