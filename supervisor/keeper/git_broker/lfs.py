"""A seat's LFS objects and locks, through the user's own git-lfs. The seat names one of those, and nothing else."""

import hashlib
import os
import re
import shutil
import stat
import subprocess
from functools import partial
from typing import IO, Any, TypedDict, cast

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.messages import checked
from supervisor.base.system import write_all
from supervisor.keeper.git_broker.packets import FLUSH, framed, read_lines, read_packet, send
from supervisor.keeper.git_broker.scratch import Scratch

LOCK_ACTIONS = ("list-locks", "verify-locks", "lock", "unlock")
_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"
_MAX_MESSAGE_BYTES = 1024
_SAID = ".git/said"
_SUCCESS = [b"status=success\n"]
_NOISE = ("Downloading", "Uploading", "Errors logged", "Use `git lfs logs")


class _Object(TypedDict):
    """It comes with the file to read or to fill."""

    oid: str
    size: int


def serve(scratch: Scratch, asker: int, *, uploads: bool) -> int:
    """Answer one request after another, until the seat hangs up."""
    transfers = _Transfers(scratch)
    channel.send(asker, {"value": 0})
    while True:
        files: list[int] = []
        try:
            wanted = checked(channel.receive(asker, files, _MAX_MESSAGE_BYTES), _Object)
        except EOFError:
            return 0
        is_file = len(files) == 1 and stat.S_ISREG(os.fstat(files[0]).st_mode)
        if not (is_file and re.fullmatch("[0-9a-f]{64}", wanted["oid"]) and wanted["size"] >= 0):
            raise Failure("that is no LFS object")
        channel.answer(asker, partial(transfers.upload if uploads else transfers.download, wanted, files[0]))
        os.close(files[0])
        shutil.rmtree(scratch.path / ".git/lfs/objects", ignore_errors=True)


def use_locks(scratch: Scratch, action: str, word: str, stdout: int) -> int:
    """Write git-lfs's JSON. `word` is the path to lock, or the id of the lock to release."""
    if action == "lock" and not {"", ".", "..", ".git"}.isdisjoint(word.split("/")):
        raise Failure("that is no path in the repository")
    words = {
        "list-locks": ["locks", "--json"],
        "verify-locks": ["locks", "--json", "--verify"],
        "lock": ["lock", "--json", "--", word],
        "unlock": ["unlock", "--json", f"--id={word}"],
    }
    process = _start(scratch, *words[action], stdout=subprocess.PIPE)
    output = process.communicate()[0]
    if process.returncode:
        raise _failure(scratch)
    write_all(stdout, output)
    return 0


def _start(scratch: Scratch, *words: str, **streams: Any) -> "subprocess.Popen[bytes]":
    with (scratch.path / _SAID).open("wb") as said:
        streams.setdefault("stdout", said)
        return scratch.start(["git", "lfs", *words], stderr=said, **streams)


def _failure(scratch: Scratch) -> Failure:
    said = [line for line in (scratch.path / _SAID).read_text(errors="replace").splitlines() if line.strip()]
    # An object's URL may hold a token in its query.
    cause = re.sub(r"(://)[^/\s]*@|\?\S*", r"\1", " ".join(line for line in said if not line.startswith(_NOISE)))
    return Failure(f"the keeper's git-lfs failed: {cause[:500]}")


class _Transfers:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._filter: tuple[IO[bytes], IO[bytes]] | None = None

    def download(self, wanted: _Object, file: int) -> None:
        """Through one long-running filter, as gitattributes describes it, so that it logs in once."""
        try:
            requests, responses = self._filter = self._filter or self._start_filter()
            pointer = _POINTER.format(**wanted).encode()
            send(requests, framed([b"command=smudge\n", b"pathname=object\n"]) + framed([pointer]))
            status, digest = read_lines(responses), hashlib.sha256()
            while status == _SUCCESS and (packet := read_packet(responses)) != FLUSH:
                digest.update(packet[4:])
                write_all(file, packet[4:])
            if status == _SUCCESS and read_lines(responses) in ([], _SUCCESS) and digest.hexdigest() == wanted["oid"]:
                return
        except (EOFError, BrokenPipeError):
            pass
        self._filter = None
        raise _failure(self._scratch)

    def _start_filter(self) -> tuple[IO[bytes], IO[bytes]]:
        process = _start(self._scratch, "filter-process", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        requests, responses = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        for lines in ([b"git-filter-client\n", b"version=2\n"], [b"capability=clean\n", b"capability=smudge\n"]):
            send(requests, framed(lines))
            read_lines(responses)
        return requests, responses

    def upload(self, wanted: _Object, file: int) -> None:
        oid = wanted["oid"]
        place = self._scratch.path / ".git/lfs/objects" / oid[:2] / oid[2:4] / oid
        place.parent.mkdir(parents=True)
        with open(file, "rb", closefd=False) as source, place.open("w+b") as copy:
            shutil.copyfileobj(source, copy)
            copy.seek(0)
            if hashlib.file_digest(copy, "sha256").hexdigest() != oid:  # a server might store it under that name
                raise Failure("the file is not the object that it is named after; run git lfs fsck")
        if _start(self._scratch, "push", "--object-id", "origin", oid).wait():
            raise _failure(self._scratch)
