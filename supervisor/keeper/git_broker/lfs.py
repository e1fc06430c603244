"""Moving LFS objects for a seat, through the user's own git-lfs. The seat names an object, and nothing else."""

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

_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"
_MAX_MESSAGE_BYTES = 1024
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


class _Transfers:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._filter: tuple[IO[bytes], IO[bytes]] | None = None
        self._said = scratch.path / "said"

    def _start(self, *words: str, **streams: Any) -> "subprocess.Popen[bytes]":
        with self._said.open("wb") as said:
            streams.setdefault("stdout", said)
            return self._scratch.start(["git", "lfs", *words], stderr=said, **streams)

    def _failure(self) -> Failure:
        said = [line for line in self._said.read_text(errors="replace").splitlines() if line.strip()]
        # An object's URL may hold a token in its query.
        cause = re.sub(r"(://)[^/\s]*@|\?\S*", r"\1", " ".join(line for line in said if not line.startswith(_NOISE)))
        return Failure(f"the keeper's git-lfs failed: {cause[:500]}")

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
        raise self._failure()

    def _start_filter(self) -> tuple[IO[bytes], IO[bytes]]:
        process = self._start("filter-process", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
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
        if self._start("push", "--object-id", "origin", oid).wait():
            raise self._failure()
