"""What one grant more or less does to a running seat.

The launch's own rules are run twice, with the grant and without. Only the difference goes into the seat's reach, so
nothing else that has changed since the launch, such as a file that the seat wrote, can widen it.
"""

import shlex
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness_adapters import HARNESSES, adapter_for
from harness_adapters.protocol import Arguments
from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.grants import NETWORK_PREFIX, PORT_PREFIX
from policies.sandbox.limits import LIMITS
from policies.sandbox.reach import Copy, Reach, ReachRules, ancestors
from policies.sandbox.terms import BeyondCeiling, Terms, mode_and_grants, path_in
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.invocation import decisive
from supervisor.base.live_record import read_live_record
from supervisor.base.seat_state import SeatState
from supervisor.base.seat_variables import value_in_seat
from supervisor.config.policy import launch_policy
from supervisor.planner.launch import Launch
from supervisor.planner.needs import needs_of
from supervisor.sandbox import backends, credentials, resolution
from supervisor.sandbox.builder import SeatContents
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.registry import FEATURES
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

GIVER = "allow"
_CLOSING = ("hidden", "pinned", "filtered")


class ParentLacks(BadInput):
    pass


class Regranted(NamedTuple):
    terms: Terms
    reach: Reach
    variables: list[str]
    """Those that a launch would set otherwise. A running process keeps the ones that it has."""


class Regranting:
    def __init__(self, seat: SeatState) -> None:
        """`seat` is as it stands, with its earlier live grants."""
        plan = seat["plan"]
        assert plan["reach"] and plan["sandbox"] and plan["keeper"] and plan["keeper"]["as_parent"]
        self.world = Recorder(seat["env"], Path(seat["cwd"]))
        self.reach = Reach.from_data(plan["reach"])
        self.terms = Terms(**plan["keeper"]["as_parent"]["terms"])
        self.backend = backends.of_spec(self.world, plan["sandbox"])
        self.launch = _rehearsal(self.world, seat)
        self._policy = launch_policy(self.world, remember=False)
        self._role = (self.launch.role.reach if self.launch.is_role else None) or ReachRules.model_construct()
        self._parent = Terms(**self.launch.parent["terms"]) if self.launch.parent else None
        self._widened: dict[str, Regranted] = {}
        self._unchanged: dict[bool, Confinement] = {}
        self.canonical = partial(resolution.canonical_grant, self.world, self.reach.workspace)

    def as_held(self, word: str) -> str:
        """The canonical grant. A host is in lower case, unless the seat holds it in another."""
        if not (grant := self.canonical(word)).startswith(NETWORK_PREFIX):
            return grant
        return next((each for each in self.terms.allow if each.lower() == grant.lower()), grant.lower())

    def real_path(self, grant: str) -> str | None:
        return (path := path_in(grant)) and str(self.world.resolve(Path(path)))

    def widened(self, grant: str) -> Regranted | None:
        """None if the seat has that already. What a launch would refuse raises `BadInput`."""
        # A port lets the user in and the seat nowhere, and two seats cannot share one.
        parent = None if grant.startswith(PORT_PREFIX) else self._parent
        way_out = partial(credentials.opens_way_out, self.world)
        policy, mode = self._policy, self.launch.invocation.get("sandbox")
        try:
            checked = mode_and_grants(policy, self._role, mode, [grant], {}, parent, self.canonical, way_out)
        except BeyondCeiling as beyond:
            if beyond.is_parents:
                command = f"acompose allow {shlex.quote(grant)} --seat {self.world.env.get(LAUNCH_ID, '')[:8]}"
                raise ParentLacks(f"it is beyond {beyond.ceiling}; this opens it for both: {command}") from None
            raise BadInput(f"{grant} is beyond {beyond.ceiling}; only a change to that lock can open it") from None
        if grant in self.terms.allow or self._reaches(grant):
            return None
        if checked.mode == "off":
            raise BadInput("the config has switched the sandbox off since this seat's launch; launch it again")
        if grant not in checked.allow:
            if wider := [each for each in checked.allow if each not in self.terms.allow]:
                raise BadInput(f"{grant} opens only as a part of a listed grant; allow one of {', '.join(wider)}")
            return None
        if grant not in self._widened:
            self._widened[grant] = self._with({**self.terms.allow, grant: GIVER}, checked.locked)
        return self._widened[grant]

    def narrowed(self, grant: str) -> Regranted:
        return self._with({each: giver for each, giver in self.terms.allow.items() if each != grant}, False)

    def rehearse(self) -> None:
        """Do the half of the work that is the same for every grant."""
        self._variables(self._before(False))

    def _reaches(self, grant: str) -> bool:
        """A seat whose network is open shares the machine's, with every host and port."""
        if self.reach.network is None:
            return grant.startswith((NETWORK_PREFIX, PORT_PREFIX))
        return grant.startswith(NETWORK_PREFIX) and grant.removeprefix(NETWORK_PREFIX) in self.reach.network

    def _with(self, allow: Mapping[str, str], is_locked: bool) -> Regranted:
        before, after = self._before(is_locked), self._confinement(allow, is_locked)
        if (
            (before.reach.network is None)
            and self.reach.network is not None
            and _hosts(allow) != _hosts(self.terms.allow)
        ):
            raise BadInput("the config no longer limits the network, as it did at this seat's launch; launch it again")
        reach = _patched(self.reach, before.reach, after.reach)
        standing = tuple(grant for grant in self.terms.standing if grant in allow)
        terms = self.terms._replace(allow=dict(allow), network=reach.network, standing=standing)
        old, new = self._variables(before), self._variables(after)
        return Regranted(terms, reach, sorted(name for name in {*old, *new} if old.get(name) != new.get(name)))

    def _before(self, is_locked: bool) -> Confinement:
        is_locked = is_locked or self.terms.locked
        if is_locked not in self._unchanged:
            self._unchanged[is_locked] = self._confinement(self.terms.allow, is_locked)
        return self._unchanged[is_locked]

    @cached_property
    def _contents(self) -> SeatContents:
        return needs_of(self.launch, self._policy).contents(self.launch, self.terms)

    def _confinement(self, allow: Mapping[str, str], is_locked: bool) -> Confinement:
        held = self.terms
        terms = Terms(
            held.mode, allow=allow, locked=held.locked or is_locked, standing=held.standing, branch=held.branch
        )
        terms = terms._replace(harness_pins=held.harness_pins, harness_hosts=held.harness_hosts)
        terms = resolution.with_limits(terms, self._policy, self._role, self._parent)
        # What was closed at the launch stays so, even if it has left the config since.
        denials = [limit.term for limit in LIMITS.values() if limit.is_denial]
        closed: dict[str, Any] = {
            term: tuple(dict.fromkeys((*getattr(held, term), *getattr(terms, term)))) for term in denials
        }
        terms = terms._replace(read_only=held.read_only, **closed)
        reach = resolution.resolve(self.world, self.reach.workspace, terms, self._contents)
        if self._parent:
            reach = reach._replace(network=domains.common(reach.network, self._parent.network))
        return Confinement(terms, reach, self.backend, is_nested=bool(self.launch.nested_in))

    def _variables(self, confinement: Confinement) -> dict[str, str | None]:
        hidden, kept = set(confinement.reach.hidden_variables), set(confinement.reach.kept_variables)
        env = {name: value_in_seat(name, value, hidden, kept) for name, value in self.world.env.items()}
        for feature in FEATURES:
            env |= {**feature.variables(self.world, confinement), **feature.replaced_variables(confinement)}
        return env


def _hosts(allow: Mapping[str, str]) -> set[str]:
    return {grant for grant in allow if grant.startswith(NETWORK_PREFIX)}


def _rehearsal(world: Recorder, seat: SeatState) -> Launch:
    """The seat's launch again, changing nothing, and bounded by what its parent holds now."""
    invocation: Invocation = {**seat["invocation"], "dry_run": True}
    if parent := invocation.get("parent"):
        changed = read_live_record(str(world.state), world.env.get(LAUNCH_ID, ""))["changed"]
        invocation["parent"] = {**parent, "terms": changed["terms"]} if changed else parent
    name = invocation.get("harness") or Path(invocation["command"]).name
    if name not in HARNESSES:
        return Launch(world, invocation, None, Arguments())
    adapter = adapter_for(name)
    grammar = tuple(adapter.grammar.verbs), dict(adapter.grammar.flags)
    return Launch(world, invocation, adapter, Arguments(*decisive(seat["args"], grammar)))


def _patched(held: Reach, before: Reach, after: Reach) -> Reach:
    """`held`, changed in the way in which `after` differs from `before`."""
    changed = {path for path in {*before.rules, *after.rules} if before.rules.get(path) != after.rules.get(path)}
    # A credential that has appeared since the launch is in both, and the grant must not show it.
    closing = (path for path, rule in after.rules.items() if rule.access in _CLOSING and path not in held.rules)
    changed.update([path for path in closing if not changed.isdisjoint(ancestors(path))])
    rules = {path: rule for path, rule in held.rules.items() if path not in changed}
    rules |= {path: rule for path, rule in after.rules.items() if path in changed}
    # A plan keeps no copy's content. Those that have not changed are in the seat already.
    copies = {path: after.copies.get(path, Copy(b"", 0o600)) for path in rules}

    fields: dict[str, Any] = {}
    for name in Reach._fields:
        now, old, new = (getattr(each, name) for each in (held, before, after))
        if old != new and now is not None:
            is_list = isinstance(now, tuple) and all(isinstance(each, str) for each in (*old, *new))
            fields[name] = _list_patched(now, old, new) if is_list else new
    return held._replace(**fields)._replace(rules=rules, copies=copies)


def _list_patched(held: tuple[str, ...], before: tuple[str, ...], after: tuple[str, ...]) -> tuple[str, ...]:
    kept = [each for each in held if each in after or each not in before]
    return tuple(dict.fromkeys((*kept, *(each for each in after if each not in before))))
