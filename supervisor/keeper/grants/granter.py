"""The process that judges each grant for one running seat, and carries it out.

It is apart from the service because it loads the planner, and forks to mount. It stays for the next question, so that
an answer to a request does not wait for those imports.
"""

import contextlib
import gc
import os
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.errors import BadInput, Failure, cause_of
from policies.sandbox.domains import listening_ports
from policies.sandbox.grants import READ_PREFIX, opened_by, ports_in
from policies.sandbox.reach import NOT_THERE, Reach, Rule
from policies.sandbox.terms import is_within
from policies.world import abbreviate
from supervisor.base import channel, proof
from supervisor.base.audit_log import flag_names
from supervisor.base.environment import state_of
from supervisor.base.invocation import launch_words
from supervisor.base.live_record import with_changes
from supervisor.base.messages import GrantQuestion, GrantVerdict
from supervisor.base.seat_state import SeatState
from supervisor.base.stand_ins import usable
from supervisor.keeper import requests
from supervisor.keeper.grants.late_gh import link_for
from supervisor.keeper.seat_authority import stock_authorities
from supervisor.planner.regranting import GIVER, ParentLacks, Regranted, Regranting
from supervisor.sandbox.bubblewrap import showing
from supervisor.sandbox.bubblewrap.differences import View
from supervisor.sandbox.bubblewrap.private_git import as_mounted
from supervisor.sandbox.bubblewrap.remounting import Remounting
from supervisor.sandbox.git_access.provenance import record_writable
from supervisor.sandbox.git_preparation import fill_stores

if TYPE_CHECKING:
    from supervisor.base.live_record import Changed, LiveRecord
    from supervisor.base.proof import Proof

_SERVICE = 0
_ANY = ""


class _Prepared(NamedTuple):
    """Work that was done ahead of an answer. Like a plan, it is used while all that it read is unchanged."""

    changed: "Changed | None"
    proof: "Proof"
    rules: Regranting


class _Judge:
    def __init__(self, seat: SeatState, namespace: int | None) -> None:
        self._seat, self._namespace = seat, namespace
        self._prepared: dict[str, _Prepared] = {}
        """For each waiting request, and under `_ANY` for whatever comes next."""

    def answer(self, question: GrantQuestion) -> GrantVerdict | None:
        requests.require_same_version(self._seat)
        action, word, record = question["action"], question["word"], question["record"]
        if action == "rehearse":
            self._rehearse(record["changed"])
            return None
        rules = self._take_rules(word if word in self._prepared else _ANY, record["changed"])
        self._prepared = {grant: each for grant, each in self._prepared.items() if grant in record["requests"]}
        granter = _Granter(self._seat, self._namespace, record, rules, word)
        try:
            if action == "check":
                verdict = granter.check()
                self._keep(verdict["grant"], record["changed"], rules)
                return verdict
            return granter.allow() if action == "allow" else granter.revoke()
        except BadInput as error:  # worded for a launch
            text = cause_of(error).replace("leave it out, or use --allow", "the grant for that is")
            raise Failure(text.removesuffix("; leave it out")) from None

    def _rehearse(self, changed: "Changed | None") -> None:
        if not self._holds(_ANY, changed):
            stock_authorities(state_of(self._seat["env"]))
            rules = Regranting(with_changes(self._seat, changed))
            rules.rehearse()
            self._keep(_ANY, changed, rules)

    def _holds(self, grant: str, changed: "Changed | None") -> bool:
        known = self._prepared.get(grant)
        return bool(known and known.changed == changed and proof.still_true(known.proof, self._seat["env"]))

    def _take_rules(self, grant: str, changed: "Changed | None") -> Regranting:
        if self._holds(grant, changed):
            return self._prepared.pop(grant).rules
        return Regranting(with_changes(self._seat, changed))

    def _keep(self, grant: str, changed: "Changed | None", rules: Regranting) -> None:
        if rules.world.trusted and not rules.launch.parent:  # a parent's grants are in no proof
            self._prepared[grant] = _Prepared(changed, rules.world.seal(), rules)


def serve(seat: SeatState, namespace: int | None) -> None:
    judge = _Judge(seat, namespace).answer
    gc.freeze()
    with contextlib.suppress(EOFError):
        while True:
            answer = partial(channel.answer, _SERVICE, partial(judge, channel.receive(_SERVICE)))
            requests.attempt(seat, "grant", _SERVICE, answer)


class _Granter:
    def __init__(
        self, seat: SeatState, namespace: int | None, record: "LiveRecord", rules: Regranting, word: str
    ) -> None:
        self._seat = with_changes(seat, record["changed"])
        self._namespace = namespace
        self._record = record
        self._rules = rules
        self._grant = self._rules.as_held(word)
        self._real_path = self._rules.real_path(self._grant)
        rule = rules.reach.rule_for(Path(self._real_path)) if self._real_path else None
        self._verdict: GrantVerdict = {
            "grant": self._grant,
            "real_path": self._real_path,
            "uncovers": rule.reason if rule and rule.access == "hidden" else "",
            "is_needless": False,
            "obstacle": "",
            "needs_launch": False,
            "is_replaced": False,
            "changed": None,
            "answered": [],
        }

    def check(self) -> GrantVerdict:
        """What `allow` would come to. It changes nothing."""
        wider = self._judge()
        if wider and wider.reach.tokens:  # so that the answer does not wait for it
            stock_authorities(state_of(self._seat["env"]))
        if wider and self._real_path and _accesses(wider) == _accesses(wider._replace(reach=self._rules.reach)):
            self._verdict["is_needless"] = not self._verdict["obstacle"]
        if wider and opened_by(self._grant, self._rules.terms.allow):
            self._verdict["is_needless"] = True
        return self._verdict

    def allow(self) -> GrantVerdict:
        asked = self._record["requests"].get(self._grant)
        if asked and asked["real_path"] != self._real_path:
            raise Failure(
                f"{self._grant} led to {asked['real_path']} when the seat asked, and now leads to {self._real_path}; "
                "allow the real path if you mean it"
            )
        wider = self._judge()
        if not self._verdict["obstacle"]:
            self._verdict["changed"] = wider and self._carry_out(wider)
            self._verdict["answered"] = [each for each in self._record["requests"] if is_within(each, self._grant)]
        return self._verdict

    def revoke(self) -> GrantVerdict:
        held = self._rules.terms.allow
        if self._grant not in held:
            wider = [each for each in held if is_within(self._grant, each)]
            remedy = f"it is a part of {wider[0]}, so revoke that" if wider else f"it holds {', '.join(held) or 'none'}"
            self._verdict.update({"is_needless": True, "obstacle": f"the seat has no such grant; {remedy}"})
            return self._verdict
        narrower = self._rules.narrowed(self._grant)
        if cause := self._why_not_live(narrower._replace(variables=[])):
            self._verdict["obstacle"] = f"{cause}; end the seat to close it"
            return self._verdict
        self._verdict["changed"] = self._carry_out(narrower)
        if narrower.variables:
            self._verdict["obstacle"] = f"the seat keeps {_named(narrower.variables)}; end it to take that back"
        elif wider := [each for each in narrower.terms.allow if is_within(self._grant, each)]:
            self._verdict["obstacle"] = f"the seat still has it as a part of {wider[0]}; revoke that too"
        elif wider := [each for each in narrower.terms.allow if is_within(READ_PREFIX + self._grant, each)]:
            self._verdict["obstacle"] = f"the seat can still read it with {wider[0]}"
        return self._verdict

    def _judge(self) -> Regranted | None:
        try:
            wider = self._rules.widened(self._grant)
        except ParentLacks as error:
            self._verdict["obstacle"] = str(error)
            return None
        reach = wider.reach if wider else self._rules.reach
        if self._real_path and (rule := reach.rule_for(Path(self._real_path))).access == "hidden":
            raise BadInput(f"{self._grant} stays hidden ({rule.reason}); only {rule.remedy} can open it")
        if wider is None:
            self._verdict["is_replaced" if self._is_replaced() else "is_needless"] = True
        elif self._real_path and not os.path.exists(self._real_path):
            self._verdict["obstacle"] = "it does not exist; create it first, or name a directory that holds it"
        elif cause := self._why_not_live(wider):
            self._verdict.update({"obstacle": f"{cause}; {self._relaunch()}", "needs_launch": True})
        return wider

    def _is_replaced(self) -> bool:
        path, is_held = self._real_path, self._grant in self._rules.terms.allow
        if self._namespace is None or not (is_held and path and os.path.exists(path)):
            return False
        return showing.is_deleted(self._namespace, path)

    def _why_not_live(self, new: Regranted) -> str | None:
        old = self._rules.reach
        if self._namespace is None and _accesses(new) != _accesses(new._replace(reach=old)):
            return f"{self._rules.backend.name} cannot change the files of a running seat"
        if self._namespace is None and _ports(old) != _ports(new.reach):
            return f"{self._rules.backend.name} cannot change the ports of a running seat"
        if self._namespace is None and (rules := self._rules.backend.unenforceable(new.reach)):
            return f"{self._rules.backend.name} cannot enforce {', '.join(rules)}"
        if any(old.rule_for(top).access != new.reach.rule_for(top).access for top in (old.home, *old.paths("private"))):
            return "a running seat's home and temporary directories cannot be replaced"
        if new.variables:
            return f"a running seat cannot be given {_named(new.variables)}"
        return None

    def _relaunch(self) -> str:
        """How to launch again with the grant. The harness's arguments are left out, since they may hold a prompt."""
        invocation = self._seat["invocation"]
        if "parent" in invocation or invocation["form"] != "role":
            return f"start it again after: acompose allow --remember {shlex.quote(self._grant)}"
        earlier = [grant for grant, giver in self._rules.terms.allow.items() if giver in ("--allow", GIVER)]
        words = launch_words({**invocation, "allow": (*earlier, self._grant)})
        command = shlex.join(["acompose", *words, *self._rules.launch.harness.resume_words])
        own = f" (with your own {', '.join(flags)})" if (flags := flag_names(self._seat["args"])) else ""
        cwd = abbreviate(self._rules.world, Path(self._seat["cwd"]))
        return f"end the seat, and in {cwd} run{own}: {command}"

    def _carry_out(self, new: Regranted) -> "Changed":
        spec, earlier = self._seat["plan"]["sandbox"], self._record["changed"]
        assert spec
        writable = map(str, (*self._rules.reach.paths("write"), *new.reach.paths("write")))
        changed: Changed = {
            "reach": new.reach.as_data(),
            "terms": new.terms._asdict(),
            "sandbox": spec,
            "ever_writable": sorted({*writable, *(earlier["ever_writable"] if earlier else ())}),
            "emptied": earlier["emptied"] if earlier else [],
            "made": earlier["made"] if earlier else [],
        }
        if self._namespace is not None:
            record_writable(self._rules.world, new.reach, pins_hold=True)
            if not self._rules.launch.nested_in:
                added = {
                    path: rule for path, rule in new.reach.rules.items() if rule != self._rules.reach.rules.get(path)
                }
                fill_stores(self._rules.world, new.reach._replace(rules=added))
            changed["sandbox"] = self._rules.backend.spec(new.reach, bool(self._rules.launch.nested_in))
            if new.reach.rules != self._rules.reach.rules:
                views = View(as_mounted(self._rules.reach), spec), View(as_mounted(new.reach), changed["sandbox"])
                adapter = self._rules.launch.adapter
                remount = Remounting(self._namespace, changed, self._real_path, adapter.mount_points if adapter else ())
                if self._rules.launch.nested_in:
                    remount.protect(*views)
                else:
                    (remount.widen if self._grant in new.terms.allow else remount.narrow)(*views)
            if self._needs_link_for_gh(new):
                with contextlib.suppress(Failure):  # its script still works
                    changed["made"] = [*changed["made"], *showing.add(self._namespace, [], link_for(self._seat["env"]))]
        return changed

    def _needs_link_for_gh(self, new: Regranted) -> bool:
        has_login = any(token["grant"] == "gh" for token in usable(new.reach.tokens, self._seat["env"]).values())
        return self._grant == "gh" and has_login and not self._rules.launch.nested_in


def _accesses(new: Regranted) -> dict[Path, str]:
    """Each rule that differs from what holds around it, on a back end that cannot mount.

    A file that a grant only copies, such as gh's settings, needs no opening: a variable names the copy.
    """

    def access(rule: Rule) -> str:
        return "closed" if rule.access in (*NOT_THERE, "filtered", "copied") else rule.access

    reach = new.reach
    return {path: access(rule) for path, rule in reach.rules.items() if access(rule) != access(reach.around(path))}


def _ports(reach: Reach) -> set[int]:
    """Those of loopback that a limited network opens past its proxy."""
    return set() if reach.network is None else {*listening_ports(reach.network)[1:], *ports_in(reach.grants)}


def _named(variables: list[str]) -> str:
    return ", ".join(f"${name}" for name in variables[:3])
