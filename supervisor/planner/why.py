"""Answering `why` from the same steps that a launch runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from harness_adapters import adapter_for
from harness_adapters.protocol import Arguments
from policies.errors import BadInput, Failure
from policies.sandbox import domains
from policies.sandbox.grants import GRANTS
from policies.world import expand
from supervisor.planner.launch import Launch
from supervisor.planner.steps.policy import policy
from supervisor.planner.steps.sandbox import SandboxChoice, sandbox
from supervisor.sandbox.features.feature import Confinement
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

_WORDS = {
    "write": "writable",
    **dict.fromkeys(("read", "pinned"), "read-only"),
    **dict.fromkeys(("hidden", "private"), "hidden"),
    **dict.fromkeys(("absent", "home"), "absent"),
    "layered": "copy-on-write",
    **dict.fromkeys(("copied", "filtered"), "copied"),
}


class Verdict(NamedTuple):
    subject: str
    access: str
    reason: str
    remedy: str = ""
    backend: str = "off"
    enforced: bool = True


def rehearse(
    world: Recorder, role: str, harness: str, mode: str | None = None, allow: tuple[str, ...] = ()
) -> SandboxChoice:
    """Run the `policy` and `sandbox` steps and change nothing."""
    request: Invocation = {"form": "role", "role": role, "harness": harness, "allow": allow, "dry_run": True}
    launch = Launch(world, request | {"sandbox": mode} if mode else request, adapter_for(harness), Arguments(""))
    return sandbox(launch, policy(launch).or_raise()).value


def inquire(
    world: Recorder, subject: str, role: str, harness: str, mode: str | None, allow: tuple[str, ...]
) -> Verdict:
    choice = rehearse(world, role, harness, mode, allow)
    seat = choice.confinement
    if seat is None:
        return Verdict(subject, "open", "; ".join(choice.gaps) or "this launch has no sandbox")
    if subject.startswith("$"):
        return _variable(seat, subject[1:])
    is_url = "://" in subject
    if not is_url and ("/" in subject or subject[:1] in "~." or os.path.lexists(subject)):
        return _path(seat, Path(os.path.realpath(expand(world, subject, world.cwd))))
    try:
        host, port = domains.split(urlsplit(subject).netloc.rpartition("@")[2] if is_url else subject)
    except (Failure, ValueError):
        if is_url:
            raise BadInput("that URL names no host; write one such as https://example.com") from None
        return _path(seat, world.cwd / subject)
    return _host(seat, host, port or (80 if subject.lower().startswith("http://") else 443))


def _path(seat: Confinement, path: Path) -> Verdict:
    rule = seat.reach.rule_for(path)
    enforced = seat.backend.enforces(seat.reach, rule._replace(path=path))
    remedy = "" if rule.access == "write" else rule.remedy.replace("PATH", str(path))
    return Verdict(str(path), _WORDS[rule.access], rule.reason, remedy, seat.backend.name, enforced)


def _host(seat: Confinement, host: str, port: int) -> Verdict:
    entries, backend = seat.reach.network, seat.backend.name
    if entries is None:
        return Verdict(host, "open", "the network is not limited", backend=backend)
    if listed := [entry for entry in entries if domains.opens(entry, host, port)]:
        return Verdict(host, "open", f"{listed[0]} is listed", backend=backend)
    return Verdict(host, "denied", "it is not in network.allow", f"--allow net:{host}", backend)


def _variable(seat: Confinement, name: str) -> Verdict:
    if name not in seat.reach.hidden_variables:
        return Verdict(f"${name}", "open", "it is no known credential, or it is granted", backend=seat.backend.name)
    for word, grant in GRANTS.items():
        if name in grant.variables:
            return Verdict(f"${name}", "hidden", grant.what, f"--allow {word}", seat.backend.name)
    return Verdict(f"${name}", "hidden", "another harness or another role's MCP server uses it", "", seat.backend.name)
