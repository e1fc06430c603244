"""The user's own scripts as a seat gets them: one that holds a secret value is replaced by a copy without it."""

import contextlib
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from policies.sandbox.reach import Copy, Rule, ancestors
from supervisor.base import plans
from supervisor.base.proof import stamp_of
from supervisor.sandbox import script_text, secret_values
from supervisor.sandbox.builder import ReachBuilder
from supervisor.storage.atomic import replace_entry

# Anything larger is a program that somebody published as one file.
_MAX_BYTES = 1 << 20
_RECORD = "clean-scripts"
_WORTH_A_RECORD = 50_000
_MAX_RECORDED = 10_000


def filter_scripts(builder: ReachBuilder, paths: Iterable[Path], hidden: set[str]) -> None:
    """Searching is slow, so once there is much to search, files that held nothing are remembered by their stamps."""
    world, record = builder.world, builder.world.state / _RECORD
    rules = (stamp_of(os.stat(secret_values.__file__)), sorted(hidden))
    recorded = plans.unpack(str(record))
    clean = dict.fromkeys(recorded[1] if recorded and recorded[0] == rules else ())
    searched = 0
    for path in paths:
        if path in builder.copies or not builder.is_visible(path):
            continue
        if builder.is_decided(path) and not _pin_around(builder, path):
            continue
        with contextlib.suppress(OSError):  # a seat cannot read it either
            if not _is_text(path):
                continue
            # Seats can read plans, so a proof holds the file's date and not a digest that a guess could be checked by.
            world.modified(path)
            if (stamp := stamp_of(status := path.stat())) in clean:
                continue
            data = path.read_bytes()
            if (kept := _without_secrets(path, data, hidden)) == data:
                clean[stamp], searched = None, searched + len(data)
            else:
                builder.copies[path] = Copy(kept, status.st_mode & 0o777)
                builder.rules[path] = Rule(path, "filtered", "your script, less its secret values", "--allow read:PATH")
    if searched > _WORTH_A_RECORD:
        with contextlib.suppress(OSError):
            replace_entry(record, plans.pack((rules, list(clean)[-_MAX_RECORDED:])), 0o600)


def pinned_hooks(builder: ReachBuilder) -> Iterator[Path]:
    """The scripts that hooks name in a harness's own directory, and the others in their folder of hooks."""
    for command in builder.contents.commands:
        for given, _ in script_text.paths_in(command, builder.world.home, None):
            path = builder.real.of(given)
            if (pin := _pin_around(builder, path)) and pin.name != "plugins" and script_text.read(path):
                yield path
                beside = builder.world.entries(pin) if pin == path.parent else {}
                files = (pin / name for name, kind in beside.items() if kind == "file")
                # Not what hooks write there, since each change would make a launch cold.
                yield from (each for each in files if ".env" in each.name or script_text.read(each))


def _pin_around(builder: ReachBuilder, path: Path) -> Path | None:
    """What keeps a real path read-only in a harness's directory, unless a grant names it."""
    around = builder.rule_around(path)
    if around.access != "write" or path in builder.granted_files or path.is_relative_to(builder.workspace):
        return None
    pins = (each for each in (path, *ancestors(path)) if each in builder.vouched_for and each in builder.rules)
    return next((each for each in pins if around.path in ancestors(each)), None)


def _is_text(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(1024)


def _without_secrets(path: Path, data: bytes, hidden: Container[str]) -> bytes:
    text, nul, payload = data.partition(b"\0")  # an installer may end in an archive
    language = script_text.language_of(path, os.fsdecode(text[:200]))
    kind: secret_values.Format = "shell" if language == "shell" or b"fish" in text.partition(b"\n")[0] else "script"
    if not language:  # a file of settings, or a script that the calling shell runs
        kind = secret_values.format_of(path) or "shell"
    return secret_values.without_secrets(text, kind, hidden) + nul + payload
