"""What `doctor` checks. Nothing here starts a server of the user's, or writes outside a throwaway directory."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import cache_from_source
from pathlib import Path
from typing import Literal, NamedTuple

from policies.composition import PersonChoice
from policies.errors import BadInput, Failure, cause_of
from policies.host_config import host_config_path, load_host_config
from policies.roster import Roster
from policies.steps import classes
from policies.world import World, abbreviate, repository_root
from supervisor.compose.roster import current_roster, load_roster
from supervisor.config.policy import launch_policy
from supervisor.firstuse.harnesses import Harness, harnesses, is_newer, program_path
from supervisor.firstuse.trial import NotTried, remedy, try_sandbox
from supervisor.inventory.expansion import Unusable, server_from
from supervisor.inventory.location import inventory_path, load_inventory
from supervisor.inventory.masking import masked, may_hold_secret
from supervisor.inventory.selection import admit_all_tools, roles_of
from supervisor.launch.guards import host_is_external_only
from supervisor.launch.inquiry import rehearse
from supervisor.storage.recorder import Recorder

_PACKAGES = ("policies", "harness_adapters", "supervisor")


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail"]
    """`fail` is for what would refuse a launch, or that `--verify` disproved."""
    detail: str
    remedy: str = ""


class Check(NamedTuple):
    name: str
    run: Callable[[World], Iterable[Finding]]
    step: str | None = None
    """The startup step that fails when `run` raises. Its class decides between `warn` and `fail`."""


def examine(world: World, verify: bool = False) -> list[tuple[str, Finding]]:
    try:
        step_classes = classes(launch_policy(world, remember=False).rules.steps)
    except (Failure, OSError):
        step_classes = classes({})  # the policy check reports it
    findings = []
    for check in (*CHECKS, *[Check("verify", _verified)] * verify):
        try:
            for finding in check.run(world):
                findings.append((check.name, finding))
        except (Failure, OSError) as error:
            refuses = step_classes.get(check.step or "") == "refuse"
            findings.append((check.name, _finding_from("fail" if refuses else "warn", error)))
    return findings


def _finding_from(status: Literal["warn", "fail"], error: Exception) -> Finding:
    cause, separator, advice = cause_of(error).rpartition("; ")
    return Finding(status, cause, advice) if separator else Finding(status, advice, "correct that file or its mode")


def _require_writable(directory: Path) -> None:
    """A directory that is not there yet only needs a place to be made in."""
    nearest = next(each for each in (directory, *directory.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise Failure(f"{nearest} is not a directory; move it out of the way")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise Failure(f"{nearest} is not writable; make it yours, with mode 700")


def _state_directory(world: World) -> Iterator[Finding]:
    _require_writable(world.state)
    yield Finding("ok", abbreviate(world, world.state))


def _host_config(world: World) -> Iterator[Finding]:
    shown = abbreviate(world, host_config_path(world))
    yield Finding("ok", shown if load_host_config(world) else f"none ({shown} is optional)")


def _policy(world: World) -> Iterator[Finding]:
    notices = launch_policy(world, remember=False).notices
    yield from (
        Finding("warn", notice, "see `agent-compose trust` and `agent-compose config doctor`") for notice in notices
    )
    if not notices:
        yield Finding("ok", "read without a problem")


def _roster_of_a_launch(world: World) -> Roster:
    """With a broken host config a launch takes the default roster, unless that config forbids it."""
    try:
        load_host_config(world)
    except (BadInput, OSError):
        if not host_is_external_only(world):
            return load_roster(world, PersonChoice())
    return current_roster(world)


def _roster(world: World) -> Iterator[Finding]:
    roster = _roster_of_a_launch(world)
    yield Finding("ok", f"{roster.source}: {', '.join(roster.roles)}")


def _inventory(world: World) -> Iterator[Finding]:
    path = inventory_path(world)
    entries = load_inventory(world, path)
    try:
        roster = _roster_of_a_launch(world)
    except (Failure, OSError):
        pass  # the roster check reports it
    else:
        for name, entry in entries.items():
            roles_of(roster, name, entry, path)
    shown = abbreviate(world, path)
    yield Finding("ok", f"{shown}: {len(entries)} server{'s' * (len(entries) != 1)}")
    if path.stat().st_mode & 0o044 and any(map(may_hold_secret, entries.values())):
        yield Finding(
            "warn", f"{shown} may hold a secret, and others can read it", f"chmod 600 {shlex.quote(str(path))}"
        )

    searched: dict[tuple[str, str | None], str | None] = {}
    for name, entry in entries.items():
        if entry.switched_off:
            continue
        if entry.tool_filter and not entry.scope.all_tools:
            yield Finding("warn", f"{name} is left out: {entry.tool_filter} cannot be enforced", admit_all_tools(name))
        try:
            server, dropped = server_from(world, name, entry, path.parent)
        except Unusable as cause:
            yield Finding("warn", f"{name} is left out: {cause}", f"set the variable, or correct {name} in {shown}")
            continue
        yield from (Finding("warn", f"{name} starts without {what}", "export that variable") for what in dropped)
        search = server.command, server.env.get("PATH")
        if server.command and search not in searched:
            searched[search] = program_path(world, *search)
        if server.command and not searched[search]:
            detail = f"{name}: the command {masked(entry)['command']} was not found"
            yield Finding("warn", detail, f"install it, or correct {name} in {shown}")
        if server.cwd and not os.path.isdir(server.cwd):
            yield Finding("warn", f"{name}: its cwd is not a directory", f"make it, or correct {name} in {shown}")


def _harnesses(world: World) -> Iterator[Finding]:
    known = harnesses(world)
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_harness, known)
    if not any(each.path for each in known):
        names = ", ".join(each.adapter.name for each in known)
        yield Finding("warn", "no harness is on PATH, so only `shell` can be launched", f"install one of {names}")


def _harness(harness: Harness) -> Finding:
    name, tested = harness.adapter.name, harness.adapter.tested_version
    if not harness.path:
        return Finding("ok", f"{name} is not installed")
    try:
        version = harness.version()
    except (Failure, OSError) as error:
        return _finding_from("warn", error)
    detail = f"{name} {version} at {harness.path}"
    if not tested or version == tested:
        return Finding("ok", detail)
    if is_newer(version, tested):
        advice = f"if a seat misbehaves, upgrade acompose or install {name} {tested}"
        return Finding("warn", f"{detail} is newer than the tested {tested}", advice)
    # Older builds read flags differently, which can leave the MCP scope open.
    return Finding("warn", f"{detail} is older than the tested {tested}", f"upgrade {name}")


def _sandbox(world: World) -> Iterator[Finding]:
    try:
        rules = launch_policy(world, remember=False).rules
        roles = _roster_of_a_launch(world).roles
    except (Failure, OSError):
        return  # their own checks report it
    if rules.sandbox.mode == "off":
        yield Finding("ok", "switched off by launch.sandbox.mode")
        return
    role = next(iter(rules.roles or roles))
    names = [*(each.adapter.name for each in harnesses(world) if each.path), "shell"]
    allowed = [name for name in names if rules.harnesses is None or name in rules.harnesses]
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as empty:
        drafts = {name: rehearse(_in_a_project(world, Path(empty)), role, name) for name in allowed}
    try:
        trial = try_sandbox(world, rules.sandbox.mode or "auto")
    except NotTried as cause:
        yield Finding("warn", str(cause), "launch a seat to see what it reports")
        return
    # Who chose Landlock knows its limits.
    if trial.gaps and rules.sandbox.mode != "landlock":
        refuses = classes(rules.steps)["sandbox-hardening"] == "refuse"
        yield Finding("fail" if refuses else "warn", trial.summary, remedy(world, trial))
    else:
        yield Finding("ok", trial.summary)
    for name, draft in drafts.items():
        if not draft.confinement and draft.sandbox_gaps:
            advice = "use bubblewrap as an ordinary user, or switch the harness's own sandbox off yourself"
            yield Finding("warn", f"{name}: {'; '.join(draft.sandbox_gaps)}", advice)


def _in_a_project(world: World, empty: Path) -> Recorder:
    """People run `doctor` in their home, where no seat may start."""
    root = repository_root(world)
    return Recorder(dict(os.environ), world.cwd if root and not world.home.is_relative_to(root) else empty.resolve())


def _verified(world: World) -> Iterator[Finding]:
    from supervisor.firstuse.verification import faults

    for adapter in (each.adapter for each in harnesses(world) if each.path):
        try:
            found = faults(world, adapter)
        except (Failure, OSError) as error:
            yield _finding_from("fail", error)
            continue
        if found:
            advice = f"upgrade acompose, or install {adapter.name} {adapter.tested_version}"
            yield Finding("fail", f"{adapter.name}: {', '.join(found)}", advice)
        else:
            yield Finding("ok", f"{adapter.name}: the role's context arrived, and only its server started")


def _audit_log(world: World) -> Iterator[Finding]:
    directory = world.state / "audit"
    _require_writable(directory)
    today = directory / time.strftime("%Y-%m-%d.jsonl", time.gmtime())
    if os.path.lexists(today) and (today.is_symlink() or not today.is_file() or not os.access(today, os.W_OK)):
        raise Failure(f"{today} is not a plain file that you can write; move it out of the way")
    yield Finding("ok", f"{abbreviate(world, directory)} is writable")


def _bytecode(world: World) -> Iterator[Finding]:
    """Python compiles at every start what it cannot cache, which costs more than the whole launch."""
    roots = [Path(sys.modules[package].__path__[0]) for package in _PACKAGES]
    for source in (source for root in roots for source in root.rglob("*.py")):
        cached = Path(cache_from_source(str(source)))
        if not cached.exists() or cached.stat().st_mtime < source.stat().st_mtime:
            try:
                _require_writable(cached.parent)
            except Failure:
                compile_all = shlex.join([sys.executable, "-m", "compileall", "-q", *map(str, roots)])
                detail = f"cannot be cached in {cached.parent}, so every launch is slow"
                yield Finding("warn", detail, f"as the owner of that directory: {compile_all}")
                return
    yield Finding("ok", "cached, or cached on first use")


CHECKS = (
    Check("state", _state_directory, "state-directory"),
    Check("host config", _host_config, "person"),
    Check("policy", _policy, "policy"),
    Check("roster", _roster, "mcp-scope"),
    Check("inventory", _inventory, "mcp-scope"),
    Check("harness", _harnesses),
    Check("sandbox", _sandbox, "sandbox"),
    Check("audit log", _audit_log, "audit"),
    Check("bytecode", _bytecode),
)
