"""What a checkout's `launch` section may do before it is trusted: narrow, and never take a narrowing back."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from policies.config.launch_policy import LaunchPolicy, LaunchRules
from policies.config.layers import FILE_NAMES, ConfigLayer, Document, Scope
from policies.config.resolver import DENIALS, resolve
from policies.config.usage_limits import amount_of
from policies.errors import BadInput
from policies.formats.documents import validate
from policies.sandbox import domains
from policies.sandbox.domains import with_ports

_NETWORK = "sandbox.network.allow"
_SECRETS = "sandbox.secrets."
_USAGE = "limits."
_DEFAULTS = {
    "pause": "changed",
    "checkpoints": True,
    "mcp.callerScope": True,
    "sandbox.workspace": "write",
    "sandbox.allow": [],
}
_LOOSEST_FIRST: dict[str, tuple[Any, ...]] = {
    "pause": ("never", "changed", "always"),
    "checkpoints": (False, True),
    "steps": ("warn", "refuse"),
    "mcp.callerScope": (True, False),
    "sandbox.mode": ("off", "landlock", "auto"),
    "sandbox.workspace": ("write", "read"),
}


@dataclass(frozen=True)
class LaunchSection:
    """A `launch` section by dotted key, such as `sandbox.mode`, and the keys that it locks."""

    values: Document = field(default_factory=dict)
    locked: list[str] = field(default_factory=list)

    def approves(self, other: "LaunchSection") -> bool:
        """Whether approval of this section covers `other`.

        A lock on a list of denials only narrows, and an approval that an earlier release stored does not name it.
        """
        return self.values == other.values and set(self.locked) <= set(other.locked) <= {*self.locked, *DENIALS}


@dataclass(frozen=True)
class TrustState:
    """What is remembered of one checkout file."""

    last: LaunchSection = field(default_factory=LaunchSection)
    """Its last good section."""
    floor: LaunchSection = field(default_factory=LaunchSection)
    """The strictest of all that it has said since it was last trusted."""
    approved: LaunchSection | None = None

    @classmethod
    def approving(cls, section: LaunchSection) -> "TrustState":
        return cls(section, _stricter_section(LaunchSection(), section), section)

    @property
    def trusted(self) -> bool:
        return self.last == self.approved

    def lifted_by_approval(self) -> list[str]:
        """The earlier limits that the file no longer states."""
        stated = TrustState.approving(self.last).floor
        return [
            f"{key} = {json.dumps(limit)}" + " (locked)" * (key in self.floor.locked)
            for key, limit in self.floor.values.items()
            if _effective(key, limit) != _effective(key, stated.values.get(key))
            or (key in self.floor.locked and key not in stated.locked)
        ]

    def after(self, section: LaunchSection) -> "TrustState":
        """The state once the file says `section`. A new limit ends the approval, or going back would lift it."""
        floor = _stricter_section(self.floor, section)
        if self.approved and self.approved.approves(section):
            return TrustState(section, floor, section)
        return TrustState(section, floor, self.approved if floor == self.floor else None)


def launch_section_of(layer: ConfigLayer) -> LaunchSection:
    values = _flat(layer.values.get("launch", {}))
    lockable = [key for key in values if key not in DENIALS or values[key]]  # an empty list denies nothing
    locked = [key for key in lockable if layer.locks(("launch", *key.split(".")))]
    return LaunchSection(values, sorted(locked))


def policy_in_force(personal: Sequence[ConfigLayer], checkout: Mapping[Scope, TrustState]) -> LaunchPolicy:
    """Resolve the org's and the user's layers with the checkout's files, which only narrow until they are trusted."""
    said = [_layer(scope, state.last) for scope, state in checkout.items()]
    untrusted = {layer: checkout[layer.scope] for layer in said if not checkout[layer.scope].trusted}
    ranked = [*personal, *said]
    values, lockers = _resolved([layer for layer in ranked if layer not in untrusted])
    locks = {key: layer.label for key, layer in lockers.items()}
    networks = [values[_NETWORK]] if _NETWORK in values else []
    for layer, state in untrusted.items():
        for key, limit in state.floor.values.items():
            outranked = key in lockers and ranked.index(lockers[key]) < ranked.index(layer)
            if outranked and key not in DENIALS:
                continue
            if key == _NETWORK:
                networks.append(limit)
            values[key] = _stricter(key, values.get(key, _DEFAULTS.get(key)), limit)
            # A lock on a loose value would stop a flag from tightening it.
            if key in state.floor.locked and _is_limit(key, values[key]) and not outranked:
                lockers.setdefault(key, layer)
                # Where a lower, trusted file locks the key too, neither alone can make an exception to it.
                locks[key] = f"{layer.label} and {locks[key]}" if key in locks else layer.label
    wanted, _ = _resolved(ranked)
    states = dict(zip(said, checkout.values(), strict=True))
    notices = _narrow_secrets(values, locks, personal, states) + _narrow_usage(values, personal, states)
    for layer, state in untrusted.items():
        keys = [key for key in {**state.floor.values, **state.last.values} if not key.startswith((_SECRETS, _USAGE))]
        held = [key for key in keys if _effective(key, values.get(key)) != _effective(key, wanted.get(key))]
        held += [f"the lock on {key}" for key in keys if lockers.get(key) is layer and key not in state.last.locked]
        if held:
            notices.append(f"{layer.label} is not trusted to loosen {', '.join(held)}; run agent-compose trust")
    rules = validate(LaunchRules, _nested(values), "the launch section")
    return LaunchPolicy(rules, locks, tuple(notices), tuple(map(tuple, networks)))


def _narrow_secrets(
    values: Document, locks: dict[str, str], personal: Sequence[ConfigLayer], checkout: Mapping[ConfigLayer, TrustState]
) -> list[str]:
    """A checkout can take hosts from a secret of yours. Even with trust it adds none. Returns lines for the user."""
    keys = [key for key in values if key.startswith(_SECRETS)]
    own, lockers = _resolved(personal) if keys else ({}, {})
    notices = []
    for key in keys:
        hosts = with_ports(own.get(key, ()))
        for layer, state in checkout.items():
            said = _checkouts_hosts(state.last.values.get(key, ()))
            if not all(domains.allowed(hosts, *domains.split(entry)) for entry in said):
                notices.append(f"{layer.label} cannot add a host to launch.{key}; set that with --scope user")
            if key in state.floor.values and key not in lockers:
                hosts = domains.common(hosts, _checkouts_hosts(state.floor.values[key])) or ()
        values[key] = list(hosts)
        if key not in own:
            del values[key]
            locks.pop(key, None)
        elif key in locks:
            locks.setdefault(_SECRETS.rstrip("."), locks[key])
    return notices


def _narrow_usage(
    values: Document, personal: Sequence[ConfigLayer], checkout: Mapping[ConfigLayer, TrustState]
) -> list[str]:
    """The lowest of the scopes' usage limits holds, so trust raises none of yours. Returns lines for the user."""
    notices = []
    own = [_flat(layer.values.get("launch", {})) for layer in personal]
    remembered = [state.floor.values for state in checkout.values()]
    for key in {key for said in (values, *remembered) for key in said if key.startswith(_USAGE)}:
        values[key] = lowest = min((said[key] for said in (*own, *remembered) if key in said), key=amount_of)
        is_yours = any(said.get(key) == lowest for said in own)
        for layer, state in checkout.items():
            now, before = state.last.values.get(key), state.floor.values.get(key)
            if is_yours and now is not None and amount_of(now) > amount_of(lowest):
                notices.append(f"{layer.label} cannot raise launch.{key} above {lowest}")
            elif not is_yours and before == lowest and (now is None or amount_of(now) > amount_of(lowest)):
                notices.append(f"{layer.label} is not trusted to loosen {key}; run agent-compose trust")
    return sorted(notices)


def _checkouts_hosts(entries: Sequence[str]) -> tuple[str, ...]:
    """A mistyped one matches nothing. It is remembered after the file is mended, so it must not stop launches."""
    found: tuple[str, ...] = ()
    for entry in entries:
        with suppress(BadInput):
            found += with_ports([entry])
    return found


def _resolved(layers: Sequence[ConfigLayer]) -> tuple[Document, dict[str, ConfigLayer]]:
    """The section's values by dotted key, and the layer that locks each."""
    resolution = resolve(layers)
    lockers: dict[str, ConfigLayer] = {}
    for path, provenance in resolution.leaves_under(("launch",)).items():
        if provenance.winner.lock:
            denial = ".".join(path[1:-1])
            lockers.setdefault(denial if denial in DENIALS else ".".join(path[1:]), provenance.winner.layer)
    return _flat(resolution.data.get("launch", {})), lockers


def _layer(scope: Scope, section: LaunchSection) -> ConfigLayer:
    return ConfigLayer(
        scope,
        FILE_NAMES[scope],
        {"launch": _nested(section.values)},
        frozenset(f"launch.{key}" for key in section.locked),
    )


def _flat(section: Document, prefix: str = "") -> Document:
    flat = {}
    for key, value in section.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def _nested(values: Document) -> Document:
    section: Document = {}
    for key, value in values.items():
        *parents, leaf = key.split(".")
        reduce(lambda mapping, parent: mapping.setdefault(parent, {}), parents, section)[leaf] = value
    return section


def _order(key: str) -> tuple[Any, ...] | None:
    return _LOOSEST_FIRST.get("steps" if key.startswith("steps.") else key)


def _is_limit(key: str, value: Any) -> bool:
    order = _order(key)
    return order is None or value != order[0]


def _effective(key: str, value: Any) -> Any:
    """A value as it acts: with its default filled in, and in no order."""
    if value is None:
        value = [] if key in DENIALS else "warn" if key.startswith("steps.") else _DEFAULTS.get(key)
    return set(value) if isinstance(value, list) else value


def _stricter_section(floor: LaunchSection, section: LaunchSection) -> LaunchSection:
    limits = {key: value for key, value in section.values.items() if _is_limit(key, value)}
    values = floor.values | {key: _stricter(key, floor.values.get(key), value) for key, value in limits.items()}
    return LaunchSection(values, sorted({*floor.locked, *(key for key in section.locked if key in limits)}))


def _stricter(key: str, current: Any, limit: Any) -> Any:
    """A value that allows no more than either. `current` is None where nothing is set."""
    if current is None:
        # With no mode set a role launch gets `auto`, which `landlock` would weaken.
        return "auto" if key == "sandbox.mode" else limit
    if order := _order(key):
        return max(current, limit, key=order.index)
    if key.startswith(_USAGE):
        return min(current, limit, key=amount_of)
    if key in DENIALS:
        return list(dict.fromkeys([*current, *limit]))
    if key == _NETWORK:
        return list(domains.common(tuple(current), tuple(limit)) or ())
    kept = set(limit)
    return [entry for entry in current if entry in kept]
