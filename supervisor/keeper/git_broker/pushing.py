"""Standing between a seat's git and a remote's receive-pack. Nothing reaches the remote before every update has passed.

The protocol does not mark a forced update, so the seat has to show the commits that lead from the new one to the old.
The server moves a ref only if it still is at the old commit that the request names. The pack passes unread.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

from policies.errors import Failure
from policies.git_access import pushes
from policies.git_access.pushes import PushRequest, PushRules, Update
from supervisor.base import channel
from supervisor.base.seat_state import SeatState
from supervisor.keeper.git_broker.fetching import SSH_FAILED
from supervisor.keeper.git_broker.packets import FLUSH, MAX_DATA_BYTES, framed, packet_of, read_lines, send
from supervisor.keeper.git_broker.records import record_use
from supervisor.keeper.git_broker.scratch import Scratch

_MAX_REQUEST_BYTES = 8 << 20
_MOST_REFS_RECORDED = 100
# git's HTTP helper has no command that gives a raw line to receive-pack. It runs `git send-pack --stateless-rpc`
# for that, so this takes that program's place. Every `http.*` setting and login then works as it does outside.
_SEND_PACK = """#!/bin/sh
[ "$1" = send-pack ] || exec {git} "$@"
exec 3<&0
cat <&3 >responses &
exec cat requests
"""


class Push:
    def __init__(self, scratch: Scratch, seat: SeatState, asker: int, stdin: int, stdout: int) -> None:
        self._scratch = scratch
        self._seat = seat
        self._asker = asker
        self._from_seat = open(stdin, "rb", closefd=False)  # noqa: SIM115 (it owns no descriptor)
        self._to_seat = open(stdout, "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._forced: set[Update] = set()

    def run(self, rules: PushRules) -> int:
        server = _OverSsh(self._scratch) if self._scratch.remote.scheme == "ssh" else _OverHttp(self._scratch)
        try:
            advertisement = read_lines(server.responses)
        except EOFError:
            if (status := server.process.wait()) == SSH_FAILED:
                raise self._scratch.login_failure() from None
            return status or 1
        self._tell_seat(framed(advertisement))
        try:
            request = pushes.parse_request(read_lines(self._from_seat, _MAX_REQUEST_BYTES))
            has_options = request.updates and b"push-options" in request.capabilities
            options = read_lines(self._from_seat, _MAX_REQUEST_BYTES) if has_options else []
        except EOFError:  # as after a pre-push hook that failed
            return server.leave()
        if not request.updates:
            return server.leave()
        refs = pushes.advertised(advertisement)
        objections = {
            update.ref: pushes.objection_to_options(options) or self._objection_to(update, refs, rules)
            for update in request.updates
        }
        if len(objections) != len(request.updates):
            raise Failure("this push names a ref twice; name each once")
        self._record(request, next(filter(None, objections.values()), None))
        if any(objections.values()):
            self._refuse(request, objections)
            return server.leave()
        with contextlib.suppress(BrokenPipeError):  # the server says why
            server.write(framed(request.lines()) + (framed(options) if has_options else b""))
            while data := self._from_seat.read1(MAX_DATA_BYTES):  # git closes its side after the pack
                server.write(data)
            server.end_request()
        while data := server.responses.read1():
            self._tell_seat(data)
        return server.process.wait()

    def _tell_seat(self, data: bytes) -> None:
        while data:
            data = data[self._to_seat.write(data) :]

    def _objection_to(self, update: Update, refs: dict[str, str], rules: PushRules) -> str | None:
        if (objection := pushes.objection_to(update, refs, rules.protected)) or update.creates:
            return objection
        channel.send(self._asker, {"question": [update.old, update.new]})
        commits = self._commits()
        is_shown = pushes.descends(update, commits)
        for _ in commits:
            pass
        if is_shown:
            return None
        self._forced.add(update)
        return pushes.objection_to_force(update, rules) or pushes.objection_to_replacing(update, self._listing)

    @cached_property
    def _listing(self) -> str | None:
        """receive-pack does not say where HEAD leads, so this takes a login of its own."""
        command = ["git", "ls-remote", "--symref", "origin", "HEAD", "refs/heads/*"]
        process = self._scratch.start(command, stdout=subprocess.PIPE)
        listing = process.communicate()[0].decode(errors="surrogateescape")
        return None if process.returncode else listing

    def _commits(self) -> Iterator[bytes]:
        with contextlib.suppress(EOFError):  # a proof that breaks off is judged as far as it has got
            while isinstance(commit := channel.receive(self._asker, limit=channel.MAX_SEAT_BYTES), bytes):
                yield commit

    def _refuse(self, request: PushRequest, objections: dict[str, str | None]) -> None:
        """Answer as a server does whose hook declines a push."""
        if not all(update.deletes for update in request.updates):
            while self._from_seat.read1():
                pass
        if not any(each.startswith(b"report-status") for each in request.capabilities):
            raise Failure(next(filter(None, objections.values())))
        reasons = {ref: reason or "another ref of this push was refused" for ref, reason in objections.items()}
        report = framed(
            [b"unpack ok\n", *(os.fsencode(f"ng {ref} agent-compose: {why}\n") for ref, why in reasons.items())]
        )
        if b"side-band-64k" in request.capabilities:
            report = framed(b"\1" + report[at : at + MAX_DATA_BYTES] for at in range(0, len(report), MAX_DATA_BYTES))
        self._tell_seat(report)

    def _record(self, request: PushRequest, refusal: str | None) -> None:
        refs = [
            f"{update.ref[:255]} {update.old}..{update.new}{' (forced)' * (update in self._forced)}"
            for number, update in enumerate(request.updates)
            if number < _MOST_REFS_RECORDED
            or (update in self._forced and not refusal)  # to bring back what it replaced
        ]
        record_use(self._seat, "push", self._scratch.remote.address, refs, refusal)


class _OverSsh:
    def __init__(self, scratch: Scratch) -> None:
        self.process = scratch.ssh("receive-pack", "", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.responses = cast(BufferedReader, self.process.stdout)
        self._requests = cast(IO[bytes], self.process.stdin)

    def write(self, data: bytes) -> None:
        send(self._requests, data)

    def end_request(self) -> None:
        self._requests.close()

    def leave(self) -> int:
        """Ask for nothing."""
        with contextlib.suppress(BrokenPipeError):
            send(self._requests, FLUSH)
            self._requests.close()
        return self.process.wait()


class _OverHttp:
    def __init__(self, scratch: Scratch) -> None:
        (folder := scratch.path / "bin").mkdir()
        (folder / "git").write_text(
            _SEND_PACK.format(git=shlex.quote(shutil.which("git", path=scratch.env["PATH"]) or ""))
        )
        (folder / "git").chmod(0o700)
        for name in ("requests", "responses"):
            os.mkfifo(scratch.path / name)
        programs = os.fsdecode(scratch.start(["git", "--exec-path"], stdout=subprocess.PIPE).communicate()[0]).strip()
        self.process = scratch.start(
            [f"{programs}/git-remote-{scratch.remote.scheme}", "origin", scratch.url],
            {"PATH": f"{folder}:{programs}:{scratch.env['PATH']}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdin and self.process.stdout
        send(self.process.stdin, b"list for-push\n")
        if b"\n" not in self.process.stdout:  # the end of the list
            raise scratch.login_failure()
        self.responses = self._open_responses(scratch.path / "responses")
        send(self.process.stdin, b"push HEAD:HEAD\n\n\n")
        try:
            read_lines(self.responses)  # what we asked the helper to push, which comes before the server's refs
        except EOFError:
            raise Failure("this server has only git's dumb protocol, over which a seat cannot push") from None
        self._requests = (scratch.path / "requests").open("wb")

    def _open_responses(self, pipe: Path) -> BufferedReader:
        """It ends when the helper does, also if that never starts our script."""
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        writer = os.open(pipe, os.O_WRONLY)
        os.set_blocking(reader, True)

        def close_after_the_helper() -> None:
            self.process.wait()
            os.close(writer)

        threading.Thread(target=close_after_the_helper, daemon=True).start()
        return open(reader, "rb")

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), MAX_DATA_BYTES):
            send(self._requests, packet_of(data[start : start + MAX_DATA_BYTES]))

    def end_request(self) -> None:
        send(self._requests, FLUSH * 2)  # the second says that no other request follows
        self._requests.close()

    def leave(self) -> int:
        with contextlib.suppress(BrokenPipeError), self._requests:
            send(self._requests, FLUSH)
        return self.process.wait()
