"""One set of sandbox terms from everyone who has a say: policy, role, flags and a parent seat."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from policies import domains
from policies.errors import BadInput
from policies.grants import NETWORK_PREFIX
from policies.launch_policy import LaunchPolicy
from policies.reach import ReachRules


class Terms(NamedTuple):
    mode: str
    read_only: bool = False
    allow: Mapping[str, str] = {}
    """Each grant's name, absolute path or `net:` entry, and who gave it."""
    hide: tuple[str, ...] = ()
    network: tuple[str, ...] | None = None
    locked: bool = False
    """Something here is not the user's to give up."""
    notices: tuple[str, ...] = ()

    @property
    def has_explicit_rules(self) -> bool:
        return self.read_only or bool(self.hide) or self.network is not None


def policy_asks(policy: LaunchPolicy) -> bool:
    """Whether policy wants a sandbox even for a launch that has none by default."""
    rules = policy.rules.sandbox
    return rules.mode != "off" and bool(rules.mode or _limits(rules))


def _limits(rules: ReachRules) -> bool:
    return rules.workspace == "read" or bool(rules.hide) or _network(rules) is not None


def settle(
    policy: LaunchPolicy,
    role: ReachRules | None,
    mode_flag: str | None,
    allow_flags: Sequence[str],
    needs: Mapping[str, str],
    parent: Terms | None,
    canonical: Callable[[str], str],
) -> Terms:
    """`needs` are the grants that the provider and MCP servers cannot do without. Limits add up; locks cap grants."""
    rules, role = policy.rules.sandbox, role or ReachRules.model_construct()
    locks = {key.removeprefix("sandbox."): by for key, by in policy.locks.items() if key.startswith("sandbox.")}
    # A lock on something that limits nothing, such as `mode: off`, demands no sandbox.
    limits = {
        "mode": rules.mode not in (None, "off"),
        "workspace": rules.workspace == "read",
        "hide": bool(rules.hide),
        "network.allow": _network(rules) is not None,
        "allow": rules.mode != "off",
    }
    binding = {key: by for key, by in locks.items() if limits.get(key)}
    mode = _mode(rules, role, mode_flag, binding, parent)

    ceilings: dict[str, Sequence[str]] = {}
    if "allow" in locks:
        ceilings[f"launch.sandbox.allow (locked by {locks['allow']})"] = [canonical(word) for word in rules.allow]
    if parent:
        ceilings["the parent seat's reach"] = list(parent.allow)
    wanted = [
        *((word, "policy") for word in rules.allow),
        *((word, "the role") for word in role.allow),
        *needs.items(),
        *(parent.allow.items() if parent else ()),
        *((word, "--allow") for word in allow_flags),
    ]
    allow: dict[str, str] = {}
    notices = []
    for word, giver in wanted if mode != "off" else ():
        grant = canonical(word)
        beyond = next((name for name, ceiling in ceilings.items() if not _within(grant, ceiling)), None)
        if grant.startswith(NETWORK_PREFIX) and "network.allow" in locks and giver != "policy":
            beyond = f"launch.sandbox.network.allow (locked by {locks['network.allow']})"
        if beyond and giver == "--allow":
            raise BadInput(f"--allow {word} is beyond {beyond}; leave it out")
        if beyond:
            notices.append(f"{word}, wanted by {giver}, stays closed: it is beyond {beyond}")
        # Beneath a ceiling's path all is open already, but for hides and pins, which a deeper grant would lift.
        elif all(grant in ceiling for ceiling in ceilings.values()):
            allow.setdefault(grant, giver)

    network = domains.common(_network(rules), _network(role))
    if network is not None:
        network += tuple(grant.removeprefix(NETWORK_PREFIX) for grant in allow if grant.startswith(NETWORK_PREFIX))
    return Terms(
        mode,
        read_only="read" in (rules.workspace, role.workspace) or bool(parent and parent.read_only),
        allow=allow,
        hide=tuple(dict.fromkeys((*rules.hide, *role.hide, *(parent.hide if parent else ())))),
        network=domains.common(network, parent.network if parent else None),
        locked=bool(binding or parent),
        notices=tuple(notices),
    )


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
    roles_mode = None if role.mode == "off" and _limits(rules) else role.mode
    mode = (parent.mode if parent else flag) or rules.mode or roles_mode or "auto"
    if mode == "off" and binding:
        key, by = next(iter(binding.items()))
        if flag:
            raise BadInput(f"launch.sandbox.{key} (locked by {by}) needs the sandbox; leave out --sandbox")
        return "auto"
    return mode


def _network(rules: ReachRules) -> tuple[str, ...] | None:
    entries = rules.network.allow if rules.network else None
    for entry in entries or ():
        domains.split(entry)
    return entries


def _within(grant: str, ceiling: Sequence[str]) -> bool:
    return any(grant == top or (top.startswith("/") and grant.startswith(f"{top}/")) for top in ceiling)
