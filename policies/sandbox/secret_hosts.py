"""`launch.sandbox.secrets`: the hosts to which each variable's value may be sent."""

import re
from collections.abc import Mapping

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.grants import VARIABLE_PREFIX
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import Terms

Secrets = Mapping[str, tuple[str, ...]]


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        # Not repeated, since a shell may have put the secret itself there.
        raise BadInput("each key is one variable's name, with no $, value or *; write it as in STRIPE_KEY")
    if name in ("PATH", "HOME") or name.startswith("AGENT_COMPOSE_"):
        raise BadInput(f"{name} cannot have a stand-in; leave it out")


def check_host(entry: str) -> None:
    host, _ = domains.split(entry)
    if host[0] == "@" or (host[0] == "*" and host.count(".") < 2):
        raise BadInput(f"{entry!r} would send the secret to hosts that anyone can run; name the host that needs it")


def merged_secrets(policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> tuple[Secrets, list[str]]:
    """Each variable's hosts with their ports, and lines for the user. One with no hosts left is only hidden.

    A stand-in gives the use of a secret, so a locked list of grants bounds this as it bounds `env:NAME`.
    """
    rules = policy.rules.sandbox
    merged: dict[str, tuple[str, ...]] = {}
    notices = []
    for name in dict.fromkeys((*rules.secrets, *role.secrets, *(parent.secrets if parent else ()))):
        check_name(name)
        hosts = None
        for said in (rules.secrets, role.secrets, parent.secrets if parent else {}):
            for entry in said.get(name, ()):
                check_host(entry)
            hosts = domains.common(hosts, domains.with_ports(said[name]) if name in said else None)
        if parent and name not in parent.secrets and VARIABLE_PREFIX + name not in parent.allow:
            hosts = ()
        by = policy.locks.get("sandbox.allow")
        is_listed = VARIABLE_PREFIX + name in rules.allow
        if hosts and by and not (is_listed or policy.locked_together("sandbox.allow", f"sandbox.secrets.{name}")):
            notices.append(f"${name} gets no stand-in: it is beyond launch.sandbox.allow (locked by {by})")
            hosts = ()
        merged[name] = hosts or ()
    return merged, notices
