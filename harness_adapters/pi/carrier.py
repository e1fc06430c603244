"""Carrying a repository's conversations. See `shared.carrying`.

A folder's name does not tell whose it is: `~/app/docs` and `~/app-docs` have the same one. Each file's first line does.
"""

import re
from functools import partial
from pathlib import Path

from harness_adapters.shared.carried_files import Mark, Pair, Side, parsed
from harness_adapters.shared.carrying import Carry

CONVERSATIONS = "sessions"
_FIRST_BYTES = 1 << 14


def folder_for(directory: Path | str) -> str:
    return "--{}--".format(re.sub(r"[/\\:]", "-", str(directory).removeprefix("/")))


def watched(job: Carry) -> list[Path]:
    paths: list[Path] = []
    for side in map(Side, (job.places["real"], job.places["own"])):
        folders = [side.root / folder for folder in _folders(job, side)]
        paths += [side.root / CONVERSATIONS, *folders, *(side.root / path for path in _files(job, side))]
    return paths


def carry(job: Carry) -> None:
    with Pair(job.places["real"], job.places["own"]) as pair:
        real, own = _files(job, pair.real), _files(job, pair.own)
        for path in sorted(real.keys() | own.keys()):
            if path not in real or _is_ours(job, path, pair.real.read(path, _FIRST_BYTES) or b""):
                pair.carry_file(path, real.get(path), own.get(path), partial(_is_ours, job, path))


def _folders(job: Carry, side: Side) -> list[str]:
    starts = tuple(folder_for(each)[:-1] for each in job.checkouts)
    return [f"{CONVERSATIONS}/{name}" for name in sorted(side.names(CONVERSATIONS)) if name.startswith(starts)]


def _files(job: Carry, side: Side) -> dict[str, Mark]:
    found = (each for folder in _folders(job, side) for each in side.files(folder, depth=0).items())
    return {path: mark for path, mark in found if path.endswith(".jsonl")}


def _is_ours(job: Carry, path: str, data: bytes) -> bool:
    directory = parsed(data.partition(b"\n")[0]).get("cwd")
    return job.is_ours(directory) and folder_for(str(directory)) == path.split("/")[1]
