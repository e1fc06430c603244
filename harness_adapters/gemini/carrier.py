"""Carrying a repository's conversations, plans and memory. See `shared.carrying`.

Gemini has a folder for each working directory. It takes the first free name, so the two sides may name it differently,
and a file in it says whose it is.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness_adapters.shared.carried_files import Mark, Pair, Side, parsed
from harness_adapters.shared.carrying import Carry

CONVERSATIONS = "tmp"
OWNER = ".project_root"
_PROGRAMS = "bin"  # Gemini runs what is in this folder
_MAX_PATH = 4096
# Not its `checkpoints`, whose tool calls `/restore` would run.
_CARRIED = re.compile(r"chats/.+\.jsonl?|memory/[^/]+\.md|[^/]+/plans/[^/]+\.md|(logs|checkpoint-[^/]+)\.json")


class _UnderOtherNames(Side):
    """The real side, by the names that the store has for its folders."""

    def __init__(self, root: Path, names: dict[str, str]) -> None:
        super().__init__(root)
        self._names = names

    @contextlib.contextmanager
    def _parent(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        top, folder, rest = path.split("/", 2)
        with super()._parent(f"{top}/{self._names[folder]}/{rest}", make) as found:
            yield found


def watched(job: Carry) -> list[Path]:
    paths: list[Path] = []
    for side in map(Side, (job.places["real"], job.places["own"])):
        paths.append(top := side.root / CONVERSATIONS)
        for name in _folders(job, side).values():
            files = [side.root / path for path in _files(side, name)]
            paths += [top / name, top / name / "chats", top / name / "memory", *files, *(each.parent for each in files)]
    return list(dict.fromkeys(paths))


def carry(job: Carry) -> None:
    with Pair(job.places["real"], job.places["own"]) as pair:
        real, own = _folders(job, pair.real), _folders(job, pair.own)
        for directory in sorted(real.keys() - own.keys()):
            own[directory] = _new_folder(pair.own, directory)
        for directory in sorted(each for each in own.keys() - real.keys() if _has_news(pair, own[each])):
            real[directory] = _new_folder(pair.real, directory)
        for directory in own.keys() - real.keys():  # the user has deleted the whole folder, or it was never used
            for path, mark in _files(pair.own, own[directory]).items():
                pair.carry_file(path, None, mark)
        pair.real = _UnderOtherNames(pair.real.root, {own[directory]: name for directory, name in real.items()})
        for name in (own[directory] for directory in real):
            reals, seats = _files(pair.real, name), _files(pair.own, name)
            for path in sorted(reals.keys() | seats.keys()):
                pair.carry_file(path, reals.get(path), seats.get(path))


def _has_news(pair: Pair, name: str) -> bool:
    noted = pair.noted("files")
    return any(noted.get(path, (None, None))[1] != mark for path, mark in _files(pair.own, name).items())


def _folders(job: Carry, side: Side) -> dict[str, str]:
    """The names of this repository's folders, by working directory."""
    names = sorted(set(side.names(CONVERSATIONS)) - {_PROGRAMS}, reverse=True)
    owners = {
        os.fsdecode(side.read(f"{CONVERSATIONS}/{name}/{OWNER}", _MAX_PATH) or b"").strip(): name for name in names
    }
    return {directory: name for directory, name in owners.items() if job.is_ours(directory)}


def _files(side: Side, name: str) -> dict[str, Mark]:
    files = side.files(f"{CONVERSATIONS}/{name}")
    return {path: mark for path, mark in files.items() if _CARRIED.fullmatch(path.split("/", 2)[2])}


def _new_folder(side: Side, directory: str) -> str:
    """Make one as Gemini would. If its list of projects has a name for the directory, it looks nowhere else."""
    projects = parsed(side.read("./projects.json") or b"").get("projects")
    listed = projects if isinstance(projects, dict) else {}
    others = [name for path, name in listed.items() if path != directory]
    taken = [_PROGRAMS, *others, *side.names(CONVERSATIONS), *([] if directory in listed else side.names("history"))]
    stem = re.sub(r"[^a-z0-9]+", "-", str(listed.get(directory) or Path(directory).name).lower()).strip("-")[:200]
    names = (f"{stem or 'project'}{f'-{count}' if count else ''}" for count in itertools.count())
    name = next(each for each in names if each not in taken)
    side.replace(f"{CONVERSATIONS}/{name}/{OWNER}", os.fsencode(directory))
    return name
