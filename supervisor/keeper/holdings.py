"""What a running seat holds now, and what it has asked for. The proxy and the brokers ask this at each use."""

import contextlib
import os
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import trio

from policies.errors import Failure, cause_of
from policies.sandbox.grants import opened_by
from supervisor.base import audit_log, live_record
from supervisor.base.environment import state_of
from supervisor.base.keeper_client import MAX_WHY
from supervisor.base.messages import AskReply, GrantVerdict
from supervisor.base.seat_state import SeatState
from supervisor.base.terminal import printable
from supervisor.keeper.grants.granter_process import GranterProcess

if TYPE_CHECKING:
    from policies.audit import GrantAction, GrantBody

# Denials have a share of their own, so that a flood of them leaves room for what the model asks.
_MAX_WAITING = 10
_MAX_REFUSALS = 200
_MAX_WORD = 1000
_DECLINED = "the user declined it"


class Holdings:
    def __init__(self, seat: SeatState, namespace: int | None, on_change: Callable[[], object]) -> None:
        self._on_change = on_change
        self.seat = seat
        self._state, self._launch_id = state_of(seat["env"]), seat["launch_id"]
        self.record = live_record.read_live_record(self._state, self._launch_id)
        self.granter = GranterProcess(seat, namespace)
        self._deciding = trio.Lock()
        self._asking = trio.Lock()
        """Taken first by the seat's requests, so that the user waits behind one of them at most."""
        self._uses: dict[trio.CancelScope, Callable[[], bool]] = {}
        self._news = trio.Event()
        self._troubles: list[str] = []

    @property
    def reach(self) -> dict[str, Any]:
        """The plan's `reach`, with the live grants in it. Empty for a seat without a sandbox."""
        changed = self.record["changed"]
        return changed["reach"] if changed else self.seat["plan"]["reach"] or {}

    @property
    def writable(self) -> list[str]:
        return [rule["path"] for rule in self.reach.get("rules", ()) if rule["access"] == "write"]

    @property
    def ever_writable(self) -> list[str]:
        """Also what was revoked: a file that the seat left there is still the seat's."""
        return self.record["changed"]["ever_writable"] if self.record["changed"] else self.writable

    def holds(self, grant: str) -> bool:
        return bool(opened_by(grant, self.reach.get("grants", ())))

    @contextlib.contextmanager
    def as_long_as(self, is_allowed: Callable[[], bool]) -> Iterator[None]:
        """Cancel the block if a revocation makes `is_allowed` false."""
        with trio.CancelScope() as scope:
            self._uses[scope] = is_allowed
            try:
                yield
            finally:
                del self._uses[scope]

    async def next_change(self) -> None:
        await self._news.wait()

    @property
    def is_busy(self) -> bool:
        """Whether a grant is being decided, or a request waits for its answer."""
        return bool(self.record["requests"]) or self._deciding.locked()

    async def get_ready(self) -> None:
        """Have the granter running, with its rules loaded and as much of the next grant's work done as can be."""
        async with self._deciding:
            await self.granter.rehearse(self.record)

    async def _judge(self, action: Literal["check", "allow", "revoke"], word: str) -> GrantVerdict:
        return await self.granter.ask({"action": action, "word": word, "record": self.record})

    async def request(self, grant: str, why: str) -> str:
        """File a request for something that was just denied. Returns what to tell the seat."""
        if "serves" in self.seat:
            return f"to open it for this MCP server, add {grant} to its x-aos.allow and launch again"
        return (await self.ask(grant, why, is_automatic=True))["text"]

    async def ask(self, word: str, why: str, *, is_automatic: bool = False) -> AskReply:
        """File a request, unless it waits already or nobody could grant it."""
        try:
            if len(word) > _MAX_WORD or not word.isprintable():
                raise Failure("that is too long or not printable, so the user could not judge it")
            if not self._is_known(word, is_automatic):
                async with self._asking, self._deciding:
                    if not self._is_known(word, is_automatic):
                        verdict = await self._check(word)
                        if verdict["is_needless"]:
                            return self._reply(word, "open", f"{verdict['grant']} is open to this seat already")
                        word = verdict["grant"]
                        if not self._is_known(word, is_automatic):
                            self._file(verdict, why, is_automatic)
        except Failure as error:
            return self._reply(word, "refused", cause_of(error))
        request = self.record["requests"][word]
        if request["is_automatic"] and not is_automatic:  # the model's reason says more than a denial's
            request.update({"why": printable(why)[:MAX_WHY], "is_automatic": False})
            self._save_if_possible()
        if obstacle := request["obstacle"]:
            text = f"the user was asked, but {word} cannot open as things are: {obstacle}"
            return self._reply(word, "refused" if request["needs_launch"] else "waiting", text)
        command = f"acompose allow {shlex.quote(word)} --seat {self._launch_id[:8]}"
        return self._reply(word, "waiting", f"the user was asked, and can run this in another terminal: {command}")

    async def _check(self, word: str) -> GrantVerdict:
        try:
            return await self._judge("check", word)
        except Failure as error:
            # Few are kept, so that they never push out what the user declined. A word with `=` may hold a secret.
            if len(self.record["refusals"]) < _MAX_WAITING and "=" not in word:
                self.record["refusals"].setdefault(word, cause_of(error))
                self._save_if_possible()
            raise

    def _is_known(self, word: str, is_automatic: bool) -> bool:
        """Whether it waits already. Raises if it is not to be filed."""
        requests, refusal = self.record["requests"], self.record["refusals"].get(word)
        if word in requests:
            return True
        if refusal == _DECLINED or (refusal == live_record.REVOKED and is_automatic):
            raise Failure(f"{word} stays closed: {refusal}")
        if sum(each["is_automatic"] == is_automatic for each in requests.values()) >= _MAX_WAITING:
            remedy = f"acompose ask {shlex.quote(word)} --why TEXT files it" if is_automatic else "wait for an answer"
            raise Failure(f"{_MAX_WAITING} requests are waiting already; {remedy}")
        return False

    def _reply(self, grant: str, outcome: Literal["open", "waiting", "refused"], text: str) -> AskReply:
        return {"launch_id": self._launch_id, "grant": grant, "outcome": outcome, "text": text}

    def _file(self, verdict: GrantVerdict, why: str, is_automatic: bool) -> None:
        self.record["refusals"].pop(verdict["grant"], None)
        self.record["requests"][verdict["grant"]] = {
            "why": printable(why)[:MAX_WHY],
            "asked_at": time.time(),
            "real_path": verdict["real_path"],
            "uncovers": verdict["uncovers"],
            "obstacle": verdict["obstacle"],
            "needs_launch": verdict["needs_launch"],
            "is_automatic": is_automatic,
        }
        self._save_if_possible()
        if not is_automatic:  # a denial has a record of its own
            self._audit("asked", verdict["grant"])

    async def allow(self, word: str, prepare: Callable[[dict[str, Any]], Awaitable[None]]) -> GrantVerdict:
        """`prepare` gets the new reach before the seat hears of it."""
        async with self._deciding:
            try:
                self._require_audit()
                verdict = await self._judge("allow", word)
                if verdict["is_replaced"]:
                    closed = await self._judge("revoke", word)
                    self._take(closed, "revoked")
                    verdict = await self._judge("allow", word)
            except Failure as error:
                self._refuse(word, cause_of(error), "refused")
                raise
            if verdict["needs_launch"]:
                self._refuse(verdict["grant"], verdict["obstacle"], "refused")
            if verdict["obstacle"]:  # otherwise the request waits on, while the user clears the way
                return verdict
            if verdict["changed"]:
                await prepare(verdict["changed"]["reach"])
            for grant in (verdict["grant"], *verdict["answered"]):
                self.record["requests"].pop(grant, None)
                self.record["refusals"].pop(grant, None)
            self._take(verdict, "allowed")
            return verdict

    async def revoke(self, word: str) -> GrantVerdict:
        async with self._deciding:
            verdict = await self._judge("revoke", word)
            if verdict["changed"]:
                self.record["refusals"][verdict["grant"]] = live_record.REVOKED
                self._take(verdict, "revoked")
            return verdict

    def decline(self, grant: str) -> None:
        if grant not in self.record["requests"]:
            raise Failure(f"the seat has not asked for {grant}; acompose allow lists what it has asked for")
        self._refuse(grant, _DECLINED, "declined")

    def note_troubles(self, troubles: list[str]) -> None:
        if troubles != self._troubles:
            self._troubles = troubles
            self._save_if_possible()

    def _refuse(self, grant: str, reason: str, action: "GrantAction") -> None:
        self._audit(action, grant, reason if action == "refused" else None)
        if self.record["requests"].pop(grant, None):
            refusals = [*self.record["refusals"].items(), (grant, reason)]
            self.record["refusals"] = dict(refusals[-_MAX_REFUSALS:])
            self._save_if_possible()

    def _take(self, verdict: GrantVerdict, action: "GrantAction") -> None:
        if verdict["changed"]:
            self.record["changed"] = verdict["changed"]
            self._audit(action, verdict["grant"])
        for scope, is_allowed in list(self._uses.items()):
            if not is_allowed():
                scope.cancel()
        try:
            self._save()
            self._on_change()
        except OSError as error:
            raise Failure(f"it was {action}, but not stored ({cause_of(error)}); end the seat") from None

    def _save(self) -> None:
        news, self._news = self._news, trio.Event()
        news.set()
        live_record.write_live_record(self._state, self._launch_id, self.record)
        network = self.reach.get("network")
        sandbox = {"grants": list(self.reach.get("grants", ())), "writable": self.writable}
        summary: live_record.LiveSummary = {
            "sandbox": {**sandbox, "network": None if network is None else list(network)},
            "waiting": list(self.record["requests"]),
            "refusals": self.record["refusals"],
            "troubles": self._troubles,
        }
        live_record.write_summary(self._state, self._launch_id, summary)

    def _save_if_possible(self) -> None:
        with contextlib.suppress(OSError):
            self._save()

    def _require_audit(self) -> None:
        if self.seat["plan"]["steps"]["audit"]["class"] == "refuse":
            try:
                os.close(audit_log.open_log(self._state))
            except OSError as error:
                raise Failure(f"policy requires the audit, which cannot be written: {cause_of(error)}") from None

    def _audit(self, action: "GrantAction", grant: str, reason: str | None = None) -> None:
        role = self.seat["plan"]["record"]["role"]
        body: GrantBody = {"event": "grant", "role": role, "action": action, "grant": grant}
        with contextlib.suppress(OSError):
            audit_log.record_for(self.seat, {**body, "reason": reason} if reason else body)
