"""What this user's daily work needs that the sandbox closes."""

import contextlib
import subprocess
from collections.abc import Iterator

from policies.errors import BadInput
from policies.git_access.urls import parse_url
from policies.sandbox.grants import GRANTS
from policies.world import World, abbreviate
from supervisor.host.harnesses import PATIENCE_SECONDS, program_path
from supervisor.sandbox.credentials import holds_credential, locate


def needed_grants(world: World) -> dict[str, list[str]]:
    """Each grant, with the signs that it is needed."""
    found: dict[str, list[str]] = {}
    for grant, sign in dict.fromkeys(_signs(world)):
        found.setdefault(grant, []).append(sign)
    return found


def _signs(world: World) -> Iterator[tuple[str, str]]:
    if any(_git(world, "config", "--type=bool", f"{each}.gpgsign") == "true" for each in ("commit", "tag")):
        yield "sign", "git signs yours, so in a seat they would fail"
    for line in _git(world, "remote", "--verbose").splitlines():
        name, _, url = line.partition("\t")
        if url.endswith(" (push)") and parse_url(url.removesuffix(" (push)")):
            yield "push", f"this repository has the remote {name}"
    for name, grant in GRANTS.items():
        for path in locate(world, grant.if_secret):
            with contextlib.suppress(BadInput, OSError):
                if holds_credential(world, path):
                    yield name, f"{abbreviate(world, path)} logs in to a registry"


def _git(world: World, *words: str) -> str:
    """git's answer, or nothing if it has none."""
    with contextlib.suppress(subprocess.SubprocessError, OSError):
        if git := program_path(world, "git"):
            done = subprocess.run([git, *words], cwd=world.cwd, capture_output=True, timeout=PATIENCE_SECONDS)
            return done.stdout.decode(errors="replace").strip()
    return ""
