"""Answering `why` from the same steps that a launch runs."""

import contextlib
import os
import shlex
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from harness_adapters import adapter_for
from harness_adapters.protocol import Arguments
from policies.errors import BadInput, Failure
from policies.formats.git_layout import git_directories_of
from policies.sandbox import domains
from policies.sandbox.devices import device_rule
from policies.sandbox.grants import GRANTS, NETWORK_PREFIX, PORT_PREFIX, READ_PREFIX, VARIABLE_PREFIX, opened_by
from policies.sandbox.reach import EVERYTHING_ELSE, ReachRules
from policies.sandbox.terms import BeyondCeiling
from policies.world import expand
from supervisor.base.environment import LAUNCH_ID
from supervisor.base.live_record import grants_held
from supervisor.base.safe_paths import ParentOf
from supervisor.base.seat_variables import value_in_seat
from supervisor.base.secrets import is_named_secret
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.steps.home import SessionHome, own_directory, seat_of
from supervisor.planner.steps.logins import without_real_files
from supervisor.planner.steps.policy import policy
from supervisor.planner.steps.sandbox import SandboxChoice, sandbox
from supervisor.planner.terms import terms_of
from supervisor.sandbox import resolution
from supervisor.sandbox.bubblewrap import plan as bubblewrap
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.variables import OUR_SECRETS
from supervisor.sandbox.private_git.carrying import read_notes
from supervisor.sandbox.private_git.places import GitPlaces
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.messages import SeatLabel

_WORDS = {
    "write": "writable",
    **dict.fromkeys(("read", "pinned"), "read-only"),
    **dict.fromkeys(("hidden", "private"), "hidden"),
    **dict.fromkeys(("absent", "home"), "absent"),
    "layered": "copy-on-write",
    **dict.fromkeys(("copied", "filtered"), "copied"),
}
_WORDS_WITHOUT_MOUNTS = {"layered": "read-only", "copied": "read-only", "filtered": "hidden"}
_SET_ASIDE = "; a change that is not harmless is set aside when the seat ends, and waits in `acompose trust`"
_ANY_VALUE = "something"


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
    launch = _dry_launch(world, role, harness, mode, allow)
    return _with_session_home(launch, sandbox(launch, policy(launch).or_raise()).value)


def _with_session_home(launch: Launch, choice: SandboxChoice) -> SandboxChoice:
    """A seat that has copies of the harness's files goes without some of the real ones."""
    with contextlib.suppress(Failure, OSError):
        if (seat := choice.confinement) and launch.stages_home:
            home = SessionHome(own_directory(launch, seat))
            setup = launch.harness.home_setup(seat_of(launch, seat, home, PrivateFiles(launch)))
            reach = without_real_files(launch.world, seat.reach, setup.logins, setup.replaced)
            return choice._replace(confinement=seat._replace(reach=reach))
    return choice


def check_grants(world: Recorder, role: str, allow: tuple[str, ...]) -> None:
    """Raise what a launch with these flags would, whichever roles and harnesses policy lists."""
    launch = _dry_launch(world, role, "shell", None, allow)
    sandbox(launch, policy(launch, lambda *_: None).or_raise())


def _dry_launch(world: Recorder, role: str, harness: str, mode: str | None, allow: tuple[str, ...]) -> Launch:
    request: Invocation = {"form": "role", "role": role, "harness": harness, "allow": allow, "dry_run": True}
    return Launch(world, request | {"sandbox": mode} if mode else request, adapter_for(harness), Arguments(""))


def inquire_of_launch(
    world: Recorder, subject: str, role: str, harness: str, mode: str | None, allow: tuple[str, ...]
) -> Verdict:
    return _within_locks(world, role, inquire(world, subject, rehearse(world, role, harness, mode, allow)))


def _within_locks(world: Recorder, role: str, verdict: Verdict) -> Verdict:
    """A flag that a lock refuses is no remedy."""
    flag, _, word = verdict.remedy.partition(" ")
    if flag == "--allow":
        launch = _dry_launch(world, role, "shell", None, (word,))
        try:
            terms_of(launch, policy(launch, lambda *_: None).or_raise())
        except BeyondCeiling as beyond:
            return verdict._replace(remedy=f"a change to {beyond.ceiling}")
        except BadInput:  # such as a variable whose name no grant can have
            pass
    return verdict


def inquire_of_seat(world: Recorder, subject: str, seat: "SeatLabel") -> Verdict:
    """Answer for a running seat, with the grants that it holds now."""
    held = grants_held(str(world.state), seat)
    there, mode = Recorder(world.env, Path(seat["workspace"])), "landlock" if seat["backend"] == "landlock" else "auto"
    launch = _dry_launch(there, seat["role"] or "", seat["harness"] or "shell", mode, ())
    own, _ = git_directories_of(there, launch.workspace)
    if (notes := read_notes(GitPlaces(seat["workspace"], str(own)))) and notes["is_open"]:  # it is a child
        launch.invocation["branch"] = notes["branch"].removeprefix("refs/heads/")
    found = policy(launch, lambda *_: None).or_raise()
    # Bubblewrap's trial fails inside a seat, and Landlock would then answer in its place.
    is_inside_bubblewrap = seat["backend"] == "bubblewrap" and world.variable(LAUNCH_ID)
    choice = sandbox(launch, found, bubblewrap.find(there) if is_inside_bubblewrap else None).value
    if choice.confinement and choice.needs:
        at_launch = choice.confinement.terms
        allow = {each: at_launch.allow.get(each) or ("--allow" if each in seat["grants"] else "allow") for each in held}
        terms = resolution.with_limits(at_launch._replace(allow=allow), found, launch.role.reach or ReachRules(), None)
        reach = resolution.resolve(there, launch.workspace, terms, choice.needs.contents(launch, terms))
        choice = choice._replace(confinement=choice.confinement._replace(terms=terms, reach=reach))
    verdict = _within_locks(there, seat["role"] or "", inquire(world, subject, _with_session_home(launch, choice)))
    verb = "ask" if world.variable(LAUNCH_ID) else f"allow --seat {seat['launch_id'][:8]}"
    if verdict.remedy.startswith("--allow "):
        command = f"acompose {verb} {shlex.quote(verdict.remedy.removeprefix('--allow '))}"
        return verdict._replace(remedy=command + " --why REASON" * (verb == "ask"))
    return verdict


def inquire(world: Recorder, subject: str, choice: SandboxChoice) -> Verdict:
    seat = choice.confinement
    if seat is None:
        return Verdict(subject, "open", "; ".join(choice.gaps) or "this launch has no sandbox")
    if subject.startswith(("$", VARIABLE_PREFIX)):
        return _variable(seat, subject.removeprefix(VARIABLE_PREFIX).strip("${}"), world.env)
    if subject.startswith(PORT_PREFIX) or (subject in GRANTS and not os.path.lexists(subject)):
        return _grant(seat, subject)
    subject = subject.removeprefix(NETWORK_PREFIX).removeprefix(READ_PREFIX)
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


def _grant(seat: Confinement, word: str) -> Verdict:
    backend = seat.backend.name
    if held := opened_by(word, seat.reach.grants):
        part = f"a part of {held}, " * (held != word)
        return Verdict(word, "open", f"{part}granted by {seat.reach.grants[held]}", backend=backend)
    if word not in GRANTS and seat.reach.network is None:
        return Verdict(word, "open", "the network is not limited", backend=backend)
    reason = GRANTS[word].what if word in GRANTS else "the seat has a loopback of its own"
    return Verdict(word, "denied", reason, f"--allow {word}", backend)


def _path(seat: Confinement, path: Path) -> Verdict:
    rule = seat.reach.rule_for(path)
    if rule == EVERYTHING_ELSE and path.is_relative_to("/dev"):
        rule = device_rule(path, seat.backend.name)
    enforced = seat.backend.enforces(seat.reach, rule._replace(path=path))
    remedy = "" if rule.access == "write" else rule.remedy.replace("PATH", str(path))
    if rule.access == "home" and seat.has_private_home and _is_left_by_a_seat(seat, path):
        reason = f"an earlier seat left it, and this repository's seats have it; it is at {seat.reach.layer}/root{path}"
        return Verdict(str(path), "in the layer", reason, remedy if os.path.lexists(path) else "", seat.backend.name)
    word = (_WORDS if seat.backend.mounts else _WORDS | _WORDS_WITHOUT_MOUNTS)[rule.access]
    if rule.git_directory and seat.backend.mounts and not (seat.terms.read_only and not rule.remedy):
        word = "copied"
    elif rule.git_directory:
        rule = rule._replace(reason="git runs what it names" + ("" if enforced else _SET_ASIDE))
    return Verdict(str(path), word, rule.reason, remedy, seat.backend.name, enforced)


def _is_left_by_a_seat(seat: Confinement, path: Path) -> bool:
    try:
        with ParentOf(str(path), f"{seat.reach.layer}/root") as (directory, name):
            mode = os.lstat(name, dir_fd=directory).st_mode
    except OSError:
        return False
    # The layer also has each of the user's directories that leads to a cache.
    return not (stat.S_ISDIR(mode) and os.path.isdir(path))


def _host(seat: Confinement, host: str, port: int) -> Verdict:
    entries, backend = seat.reach.network, seat.backend.name
    if entries is None:
        return Verdict(host, "open", "the network is not limited", backend=backend)
    if listed := [entry for entry in entries if domains.opens(entry, host, port)]:
        return Verdict(host, "open", f"{listed[0]} is listed", backend=backend)
    return Verdict(host, "denied", "it is not in network.allow", f"--allow net:{host}", backend)


def _variable(seat: Confinement, name: str, env: Mapping[str, str]) -> Verdict:
    access, reason, remedy = _fate_of_variable(seat, name, env.get(name))
    return Verdict(f"${name}", access, reason, remedy, seat.backend.name)


def _fate_of_variable(seat: Confinement, name: str, value: str | None) -> tuple[str, str, str]:
    reach, passing = seat.reach, f"--allow {VARIABLE_PREFIX}{name}"
    if f"${name}" in seat.terms.hide:
        return "hidden", f"hide: ${name}", "a change to that rule"
    if name in OUR_SECRETS:
        return "hidden", "it is agent-compose's own login", "--sandbox off"
    if token := next((each for each in reach.tokens.values() if each["source"] == f"${name}"), None):
        return "a stand-in", f"the proxy sends the real value to {', '.join(token['hosts'])}", passing
    if name in seat.terms.secrets and name in reach.hidden_variables:
        return "hidden", "launch.sandbox.secrets leaves it no host", "a change to that key"
    word = next((word for word, grant in GRANTS.items() if name in grant.variables), None)
    if name in reach.hidden_variables and word:
        return "hidden", GRANTS[word].what, passing if word in reach.grants else f"--allow {word}"
    if name in reach.hidden_variables:
        return "hidden", "another harness or an MCP server uses it", passing
    if name in reach.kept_variables:
        giver = reach.grants.get(VARIABLE_PREFIX + name) or reach.grants.get(word or "")
        return "open", f"granted by {giver}" if giver else "the harness needs it", ""
    judged = _ANY_VALUE if value is None else value
    left = value_in_seat(name, judged, (), ())
    if left == judged:
        return "open", "it is not set here, and its name is no secret's" if value is None else "it is no secret", ""
    if left is not None:
        return "filtered", "the seat gets it less the login in its value", passing
    if is_named_secret(name, judged):
        return "hidden", "its name says that it is a secret", passing
    return "hidden", "its value holds a password or looks like a token", passing
