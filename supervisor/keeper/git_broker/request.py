"""One request of a seat's git, in a process and a session of its own, which has no terminal to prompt on."""

import contextlib
import json
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from policies.errors import Failure
from policies.git_access.pushes import PushRules
from policies.git_access.remotes import Remote, Settings
from policies.git_access.signing import signer_in
from supervisor.base import channel
from supervisor.base.git_stand_ins.keeper import FREE_REQUEST, REQUEST_FOR
from supervisor.base.messages import GitRequest, checked
from supervisor.base.seat_state import GitAccess, SeatState
from supervisor.keeper import requests
from supervisor.keeper.git_broker import fetching, lfs, pushing, signing
from supervisor.keeper.git_broker.records import record_use
from supervisor.keeper.git_broker.scratch import Scratch
from supervisor.keeper.requests import as_parent

if TYPE_CHECKING:
    from supervisor.sandbox.git_access.survey import SurveyedRepository


def serve(seat: SeatState, name: str, asker: int, refusal: str | None, writable: list[str], holds_force: bool) -> None:
    """`refusal` is what to say if the seat lacks the grant for this request."""
    message, streams = requests.receive(asker)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_stop_with, args=[asker], daemon=True).start()

    def work() -> int:
        request = checked(message, GitRequest)
        if REQUEST_FOR.get(request["action"], FREE_REQUEST) != name or len(streams) != 3:
            raise Failure("the keeper does not understand this request; start a new seat")
        broker = _Broker(seat, asker, request, streams, [as_parent(seat)["workspace"], *writable])
        return broker.refuse(refusal) if refusal else broker.carry_out(holds_force)

    def answer() -> None:
        with contextlib.suppress(BrokenPipeError):
            channel.answer(asker, work)

    requests.attempt(seat, name, asker, answer)


def _stop(*_: object) -> NoReturn:
    """End our programs too, and leave through the blocks that clean up."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)
    sys.exit(0)


def _stop_with(asker: int) -> None:
    hang_up = select.poll()
    hang_up.register(asker, select.POLLHUP)
    hang_up.poll()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


class _Broker:
    def __init__(self, seat: SeatState, asker: int, request: GitRequest, streams: list[int], places: list[str]) -> None:
        access = as_parent(seat)["git"]
        if not access:
            raise Failure("this seat had no remote and no signing key at its launch; start a new seat")
        self._seat = seat
        self._asker = asker
        self._request = request
        self._streams = streams
        self._places = places
        self._access: GitAccess = access
        with open(access["settings"]) as file:
            self._repositories: list[SurveyedRepository] = json.load(file)["repositories"]

    def refuse(self, refusal: str) -> NoReturn:
        """The audit names the remote or the format as the launch recorded it, and quotes nothing of the seat's."""
        if self._request["action"] == "sign":
            record_use(self._seat, "sign", signer_in(self._signing_settings()).format, [], "it lacks the grant sign")
        else:
            record_use(self._seat, "push", self._remote(pushes=True)[1]["addresses"][0], [], "it lacks the grant push")
        raise Failure(refusal)

    def carry_out(self, holds_force: bool) -> int:
        action, subject, protocol = self._request["action"], self._request["subject"], self._request["protocol"]
        stdin, stdout, _ = self._streams
        if action in ("sign", "verify"):
            with self._scratch(self._signing_settings(), None) as scratch:
                if action == "verify":
                    return signing.verify(scratch, subject, stdin, stdout)
                return signing.sign(scratch, self._seat, stdin, stdout)
        with self._scratch(*self._remote(pushes=action in REQUEST_FOR)) as scratch:
            if action in ("download", "upload"):
                return lfs.serve(scratch, self._asker, uploads=action == "upload")
            if action in lfs.LOCK_ACTIONS:
                return lfs.use_locks(scratch, action, protocol, stdout)
            if action == "receive-pack":
                return pushing.Push(scratch, self._seat, self._asker, stdin, stdout).run(self._rules(holds_force))
            return fetching.fetch(scratch, action, protocol, stdin, stdout)

    def _rules(self, holds_force: bool) -> PushRules:
        # A fetch does not wait for these imports.
        from supervisor.config.protected_branches import BASE, PROTECTED, listed_now
        from supervisor.storage.recorder import Recorder

        world = Recorder(self._seat["env"], Path(as_parent(self._seat)["workspace"]))
        protected = [*self._access["protected"], *listed_now(world, PROTECTED)]
        bases = [*self._access["bases"], *listed_now(world, BASE)]
        return PushRules(protected, bases, self._access["is_child"], holds_force)

    @contextlib.contextmanager
    def _scratch(self, settings: Settings, remote: Remote | None) -> Iterator[Scratch]:
        with contextlib.ExitStack() as cleanup:
            try:
                yield Scratch(cleanup, self._seat["env"], self._places, settings, remote, self._streams[2])
            finally:  # nothing may interrupt the cleaning up
                signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def _remote(self, *, pushes: bool) -> tuple[Settings, Remote]:
        subject, allowed = self._request["subject"], self._access["push" if pushes else "fetch"]
        for repository in self._repositories:
            for remote in repository["remotes"]:
                is_meant = subject in (remote["addresses"][0], remote["lfs_endpoint"])
                if is_meant and remote["addresses"][0] in allowed and (remote["takes_pushes"] or not pushes):
                    return repository["settings"], remote
        raise Failure(f"that is not where this repository {'pushes' if pushes else 'fetches'}; see git remote -v")

    def _signing_settings(self) -> Settings:
        for repository in self._repositories:
            signer = signer_in(repository["settings"])
            is_meant = self._request["action"] == "verify" or signer.key == self._request["subject"]
            if is_meant and signer.format == self._request["protocol"]:
                return repository["settings"]
        raise Failure("the keeper signs only with the key in the user's own git settings; use that one")
