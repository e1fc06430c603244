"""One set of sandbox terms from everyone who has a say: policy, role, flags and a parent seat."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, did_you_mean
from policies.sandbox import domains
from policies.sandbox.grants import (
    GRANTS,
    NETWORK_PREFIX,
    PORT_PREFIX,
    PREFIXES,
    READ_PREFIX,
    VARIABLE_PREFIX,
    opened_by,
)
from policies.sandbox.limits import LIMITS, limits_set
from policies.sandbox.reach import ReachRules


class Terms(NamedTuple):
    mode: str
    read_only: bool = False
    allow: Mapping[str, str] = {}
    """Each grant's name, absolute path, or `net:`, `env:` or `read:` entry, and who gave it."""
    hide: tuple[str, ...] = ()
    network: tuple[str, ...] | None = None
    locked: bool = False
    """Something here is not the user's to give up."""
    notices: tuple[str, ...] = ()
    standing: tuple[str, ...] = ()
    """The grants that only the config asks for. They are for every role, and were not chosen for this seat."""
    network_ceilings: tuple[tuple[str, ...], ...] = ()
    """Lists that must each allow an address too, so that narrowing `*.corp` to `db.corp` opens no private address."""
    secrets: Mapping[str, tuple[str, ...]] = {}
    """The hosts of each variable that gets a stand-in."""
    mirrors_closed_by: str = ""
    """Who has locked the list of hosts, so that `@npm` does not bring the user's mirrors."""
    branch: str | None = None
    """For a dispatched child: the one branch that it can change."""
    harness_pins: tuple[str, ...] = ()
    harness_hosts: tuple[str, ...] | None = None
    """These two are limits of a harness's own sandbox, where ours has taken its place."""

    @property
    def limits(self) -> dict[str, object]:
        """The merged value of each limit that is set, by its field."""
        values = {limit.term: getattr(self, limit.term) for limit in LIMITS.values()}
        return {term: value for term, value in values.items() if value != self._field_defaults[term]}


class BeyondCeiling(BadInput):
    def __init__(self, word: str, ceiling: str) -> None:
        super().__init__(f"--allow {word} is beyond {ceiling}; leave it out")
        self.ceiling, self.is_parents = ceiling, ceiling == _PARENTS_REACH


_PARENTS_REACH = "the parent seat's reach"


class _Ceiling(NamedTuple):
    """The most that grants may open."""

    name: str
    grants: Sequence[str]
    bounds: Callable[[str], bool] = lambda _: True
    """Whether a grant is of the kind that it limits."""


def _is_host(grant: str) -> bool:
    return grant.startswith(NETWORK_PREFIX)


def path_in(grant: str) -> str | None:
    """The path that a canonical grant opens, to write or to read."""
    path = grant.removeprefix(READ_PREFIX)
    return path if path.startswith("/") else None


def _is_harness(grant: str) -> bool:
    return grant not in GRANTS and not grant.startswith(("/", *PREFIXES))


def _passed_by(opens_way_out: Callable[[str], bool]) -> dict[str, Callable[[str], bool]]:
    """For each limit, the grants that would get a seat past it. A harness's grant brings that harness's hosts."""

    def leaves_sandbox(grant: str) -> bool:
        path = path_in(grant)
        return opens_way_out(path) if path else grant in GRANTS and GRANTS[grant].leaves_sandbox

    return {
        **dict.fromkeys(LIMITS, leaves_sandbox),
        "network.allow": lambda grant: leaves_sandbox(grant) or _is_harness(grant),
    }


def binding_keys(policy: LaunchPolicy) -> list[str]:
    """Each key of `sandbox` that limits something. A list of grants does that only if it is locked."""
    rules = policy.rules.sandbox
    keys = limits_set(rules) if rules.mode in (None, "off") else ["mode", *limits_set(rules)]
    is_waived = rules.mode == "off" and policy.locked_together("sandbox.allow", "sandbox.mode")
    return [*keys, "allow"] if "sandbox.allow" in policy.locks and not is_waived else keys


def binding_locks(policy: LaunchPolicy) -> dict[str, str]:
    """Each of those keys that is locked, and who locks it. Any of them demands a sandbox."""
    return {key: by for key in binding_keys(policy) if (by := policy.locks.get(f"sandbox.{key}"))}


def policy_asks(policy: LaunchPolicy) -> bool:
    """Whether policy wants a sandbox even for a launch that has none by default."""
    rules = policy.rules.sandbox
    locked = binding_locks(policy).keys() - {"allow"}
    return bool(locked) or (rules.mode != "off" and bool(rules.mode or limits_set(rules)))


def mode_and_grants(
    policy: LaunchPolicy,
    role: ReachRules,
    mode_flag: str | None,
    allow_flags: Sequence[str],
    needs: Mapping[str, str],
    parent: Terms | None,
    canonical: Callable[[str], str],
    opens_way_out: Callable[[str], bool],
) -> Terms:
    """The terms before any feature has added its limits.

    `needs` are the grants that the provider and MCP servers cannot do without.
    `opens_way_out` says whether a path leads to a service that runs commands outside the sandbox.
    Nothing widens a locked limit: every grant passes the same ceilings, whoever asks for it.
    """
    rules, binding = policy.rules.sandbox, binding_locks(policy)
    mode = _mode(rules, role, mode_flag, binding, parent)

    ceilings = _ceilings(policy, parent, canonical, opens_way_out)
    for word in allow_flags if mode != "off" else ():
        if beyond := _exceeded(canonical(word), ceilings):
            raise BeyondCeiling(word, beyond)
    for_this_seat = [
        *((word, "the role") for word in role.allow),
        *needs.items(),
        # Two seats cannot share a port of the machine.
        *(each for each in (parent.allow.items() if parent else ()) if not each[0].startswith(PORT_PREFIX)),
        *((word, "--allow") for word in allow_flags),
    ]
    wanted = [*((word, "policy") for word in rules.allow), *for_this_seat]
    allow: dict[str, str] = {}
    notices = []
    for word, giver in wanted if mode != "off" else ():
        grant = canonical(word)
        if beyond := _exceeded(grant, ceilings):
            notices.append(f"{word}, wanted by {giver}, stays closed: it is beyond {beyond}")
        # A grant that only lies within a ceiling's entry is dropped. That entry opens it already, and a rule of
        # its own would also lift the hides, pins and private addresses there.
        elif all(opened_by(grant, ceiling.grants) for ceiling in ceilings if ceiling.bounds(grant)):
            allow.setdefault(grant, giver)
    chosen = {canonical(word) for word, _ in for_this_seat} if allow else set()
    standing = tuple(grant for grant in allow if grant not in chosen)
    return Terms(mode, allow=allow, locked=bool(binding or parent), notices=tuple(notices), standing=standing)


def _ceilings(
    policy: LaunchPolicy, parent: Terms | None, canonical: Callable[[str], str], opens_way_out: Callable[[str], bool]
) -> list[_Ceiling]:
    rules, passed_by = policy.rules.sandbox, _passed_by(opens_way_out)
    ceilings = []
    if by := policy.locks.get("sandbox.allow"):
        ceilings.append(_Ceiling(f"launch.sandbox.allow (locked by {by})", [*map(canonical, rules.allow)]))
    if by := policy.locks.get("sandbox.network.allow"):
        hosts = [NETWORK_PREFIX + entry for entry in listed_hosts(rules) or ()]
        if policy.locked_together("sandbox.network.allow", "sandbox.allow"):
            hosts += filter(_is_host, rules.allow)
        ceilings.append(_Ceiling(f"launch.sandbox.network.allow (locked by {by})", hosts, _is_host))
    for name in rules.secrets:
        key = f"sandbox.secrets.{name}"
        if (by := policy.locks.get(key)) and not policy.locked_together(key, "sandbox.allow"):
            ceilings.append(_Ceiling(f"launch.{key} (locked by {by})", (), (VARIABLE_PREFIX + name).__eq__))
    # A file that locks `allow` with its limit has listed the exceptions, and the first ceiling holds to those.
    for key, by in binding_locks(policy).items():
        if key in passed_by and not policy.locked_together(f"sandbox.{key}", "sandbox.allow"):
            ceilings.append(_Ceiling(f"launch.sandbox.{key} (locked by {by})", (), passed_by[key]))
    if parent:
        ceilings.append(_Ceiling(_PARENTS_REACH, list(parent.allow)))
    return ceilings


def _exceeded(grant: str, ceilings: Sequence[_Ceiling]) -> str | None:
    """The name of the first ceiling that `grant` goes beyond."""
    bounding = (ceiling for ceiling in ceilings if ceiling.bounds(grant))
    return next((each.name for each in bounding if not any(is_within(grant, top) for top in each.grants)), None)


def _mode(
    rules: ReachRules, role: ReachRules, flag: str | None, binding: Mapping[str, str], parent: Terms | None
) -> str:
    if parent and flag == "off":
        raise BadInput("a sandboxed seat cannot start one without a sandbox; leave out --sandbox")
    if parent and flag == "landlock" != parent.mode:
        raise BadInput("landlock protects less than the parent seat's sandbox; leave out --sandbox")
    if flag and "mode" in binding and flag != rules.mode:
        raise BadInput(f"launch.sandbox.mode is {rules.mode} (locked by {binding['mode']}); leave out --sandbox")
    # Limits add up, so a role cannot switch off what policy limits.
    roles_mode = None if role.mode == "off" and limits_set(rules) else role.mode
    mode = (parent.mode if parent else flag) or rules.mode or roles_mode or "auto"
    if mode == "off" and binding:
        key, by = next(iter(binding.items()))
        if flag:
            raise BadInput(f"launch.sandbox.{key} (locked by {by}) needs the sandbox; leave out --sandbox")
        return "auto"
    return mode


def listed_hosts(rules: ReachRules) -> tuple[str, ...] | None:
    entries = rules.network.allow if rules.network else None
    for entry in entries or ():
        domains.split(entry)
    return entries


def is_within(grant: str, top: str) -> bool:
    """Whether the canonical grant `top` opens all that `grant` would."""
    if _is_host(grant) and _is_host(top):
        return domains.opens(top.removeprefix(NETWORK_PREFIX), *domains.split(grant.removeprefix(NETWORK_PREFIX)))
    path, above = path_in(grant), path_in(top)
    if path and above:
        return PurePath(path).is_relative_to(above) and (grant.startswith(READ_PREFIX) or top == above)
    return bool(opened_by(grant, [top]))


def check_grant(word: str, harnesses: Sequence[str]) -> None:
    """Raise `BadInput` unless it is a grant's name, a harness's, a path, or a `net:`, `env:` or `read:` entry."""
    prefix, colon, rest = word.partition(":")
    if word.startswith(NETWORK_PREFIX):
        domains.split(rest)
    elif word.startswith(VARIABLE_PREFIX):
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", rest, re.ASCII):
            # Not repeated, since the shell may have put the secret itself there.
            raise BadInput("env: takes one variable's name, with no $, value or *; write it as in env:DATABASE_URL")
    elif word.startswith(READ_PREFIX):
        if not rest or re.match(r"[$\s]|~[^/]", rest):
            raise BadInput(f"{word!r} names no path, as only ~/ is expanded; write it as in read:~/notes")
    elif word.startswith(PORT_PREFIX):
        if not re.fullmatch(r"[1-9][0-9]{3,4}", rest) or int(rest) not in range(1024, 65536):
            raise BadInput(f"{word!r} names no port from 1024 to 65535; write it as in port:3000")
    elif (meant := prefix.lower() + colon) in PREFIXES:
        raise BadInput(f"unknown grant {prefix + colon!r}; write {meant} in lower case")
    elif url := re.match(r"\w+://(?:[^/]*@)?([^/?#]*)", word):  # not repeated, since it may hold a password
        raise BadInput(f"a URL is no grant; write {NETWORK_PREFIX}{url[1].lower()} for its host")
    elif word.isdecimal():
        raise BadInput(f"unknown grant {word!r}; write {PORT_PREFIX}{word} for a seat's server, or ./{word} for a path")
    elif re.fullmatch(r"@\w+|localhost(:\d+)?|[\w*-]+(\.[\w-]+)+(:\d+)?", word):
        raise BadInput(f"unknown grant {word!r}; write {NETWORK_PREFIX}{word} for a host, or ./{word} for a path")
    elif word.lower() not in (*GRANTS, *harnesses) and "/" not in word and not word.startswith((".", "~")):
        hint = did_you_mean(word, [*GRANTS, *harnesses])
        forms = "a harness, a path, read:PATH, env:NAME, net:HOST or port:N"
        raise BadInput(f"unknown grant {word!r}{hint}; use one of {', '.join(GRANTS)}, {forms}")
