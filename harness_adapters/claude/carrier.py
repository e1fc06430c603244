"""Carrying a repository's prompt history, checkpoints, tasks and new project folders. See `shared.carrying`.

The project folders that the real directory has already are mounted in the seat, and need no carrying.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness_adapters.shared.carried_files import Pair, Side, parsed
from harness_adapters.shared.carrying import Carry

HISTORY = "history.jsonl"
OWN = "own"
"""The store's folder for single files."""
BY_SESSION = ("file-history", "tasks")
PASTES = "paste-cache"
MAX_PROJECT_NAME = 200
_FIRST_BYTES = 1 << 20
_CWD = re.compile(rb'"cwd": ?"(?>[^"\\]|\\.)*+"')


def watched(job: Carry) -> list[Path]:
    real, own = job.places["real"], job.places["own"]
    folders = [side / name for side in (real, own) for name in (*BY_SESSION, PASTES)]
    return [real / HISTORY, own / OWN / HISTORY, own / "projects", *folders]


def carry(job: Carry) -> None:
    with Pair(job.places["real"], job.places["own"]) as pair:
        _carry_new_projects(job, pair)
        is_ours = cache(job.is_ours)
        lines = pair.carry_lines(HISTORY, f"{OWN}/{HISTORY}", lambda line: is_ours(str(parsed(line).get("project"))))
        _carry_pastes(pair, lines)
        _carry_by_session(job, pair)


def project_name(directory: Path | str) -> str:
    """The beginning of the name of a directory's folder in `projects`. Claude adds a hash to one that it cuts."""
    # JavaScript sees a character beyond U+FFFF as two.
    name = re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), str(directory))
    return name[:MAX_PROJECT_NAME]


def our_projects(job: Carry, names: list[str]) -> list[str]:
    """Those of these folders that are this repository's alone.

    A name does not tell: `~/app/docs` and `~/app-docs` have the same one.
    """
    real, starts = Side(job.places["real"]), tuple(f"{project_name(each)}-" for each in job.checkouts)
    return [
        name
        for name in sorted(names)
        if f"{name}-".startswith(starts)
        and all(job.is_ours(each) for each in _directories_named(name, "") if not os.path.islink(each))
        and all(map(job.is_ours, held_in := _first_directory(real, name)))
        # With only memory in it, it may be a deleted project's.
        and (held_in or not real.names(f"projects/{name}") or f"{name}-" in starts)
    ]


def _directories_named(name: str, beneath: str) -> Iterator[str]:
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(beneath or "/")):
            own = project_name(path := f"{beneath}/{entry.name}")
            if f"{name}-".startswith(f"{own}-") and entry.is_dir(follow_symlinks=False):
                is_whole = own == name or len(own) == MAX_PROJECT_NAME
                yield from [path] if is_whole else _directories_named(name, path)


def _first_directory(side: Side, project: str) -> list[object]:
    """Where one of a folder's conversations began, in a list that is empty if it has none."""
    for name in sorted(each for each in side.names(f"projects/{project}") if each.endswith(".jsonl")):
        if found := _CWD.search(side.read(f"projects/{project}/{name}", _FIRST_BYTES) or b""):
            return [parsed(b"{%s}" % found[0]).get("cwd")]
    return []


def _carry_new_projects(job: Carry, pair: Pair) -> None:
    """Conversations that a seat held in a directory which had no folder when it started."""

    def is_ours(transcript: bytes) -> bool:
        found = _CWD.search(transcript)
        return bool(found and job.is_ours(parsed(b"{%s}" % found[0]).get("cwd")))

    used = [name for name in pair.own.names("projects") if pair.own.names(f"projects/{name}")]
    for folder in (f"projects/{name}" for name in our_projects(job, used)):
        real, is_checkouts = pair.real.files(folder), folder in (f"projects/{project_name(c)}" for c in job.checkouts)
        for path, own in pair.own.files(folder).items():
            if path.count("/") == 2 and path.endswith(".jsonl"):
                pair.carry_file(path, real.get(path), own, is_ours)
            elif is_checkouts or path.split("/")[2].lower() != "memory":  # a later project could get the same name
                pair.carry_file(path, real.get(path), own)


def _carry_pastes(pair: Pair, history: list[bytes]) -> None:
    """A paste is named by its content, so none is ever replaced."""
    wanted = set(re.findall(r'"contentHash": ?"(\w+)"', b"".join(history).decode(errors="replace")))
    real, own = pair.real.files(PASTES), pair.own.files(PASTES)
    for path in sorted(real.keys() ^ own.keys()):
        if Path(path).stem in wanted:
            pair.carry_file(path, real.get(path), own.get(path))


def _carry_by_session(job: Carry, pair: Pair) -> None:
    def sessions_in(projects: list[str]) -> set[str]:
        return {name.removesuffix(".jsonl") for project in projects for name in pair.real.names(f"projects/{project}")}

    projects = pair.real.names("projects")
    ours = our_projects(job, projects)
    # A seat can make a transcript of any name.
    sessions = sessions_in(ours) - sessions_in([name for name in projects if name not in ours])
    for folder in BY_SESSION:
        for session in sorted(sessions.intersection([*pair.real.names(folder), *pair.own.names(folder)])):
            pair.carry_folder(f"{folder}/{session}")
