"""`doctor`'s checks that run a harness or the sandbox. They write only in a throwaway directory."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from policies.errors import Failure
from policies.world import World, repository_root
from supervisor.config.policy import launch_policy
from supervisor.doctor.config_checks import roster_of_a_launch
from supervisor.doctor.finding import Finding, finding_from
from supervisor.doctor.trial import NotTried, remedy, try_sandbox
from supervisor.host.harnesses import Harness, harnesses, is_newer
from supervisor.planner.why import rehearse
from supervisor.storage.recorder import Recorder


def versions(world: World) -> Iterator[Finding]:
    known = harnesses(world)
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_version, known)
    if not any(each.path for each in known):
        names = ", ".join(each.adapter.name for each in known)
        yield Finding("warn", "no harness is on PATH, so only `shell` can be launched", f"install one of {names}")


def _version(harness: Harness) -> Finding:
    name, tested = harness.adapter.name, harness.adapter.tested_version
    if not harness.path:
        return Finding("ok", f"{name} is not installed")
    try:
        version = harness.version()
    except (Failure, OSError) as error:
        return finding_from("warn", error)
    detail = f"{name} {version} at {harness.path}"
    if not tested or version == tested:
        return Finding("ok", detail)
    if is_newer(version, tested):
        advice = f"if a seat misbehaves, upgrade acompose or install {name} {tested}"
        return Finding("warn", f"{detail} is newer than the tested {tested}", advice)
    # Older builds read flags differently, which can leave the MCP scope open.
    return Finding("warn", f"{detail} is older than the tested {tested}", f"upgrade {name}")


def sandbox(world: World) -> Iterator[Finding]:
    try:
        rules = launch_policy(world, remember=False).rules
        roles = roster_of_a_launch(world).roles
    except (Failure, OSError):
        return  # their own checks report it
    if rules.sandbox.mode == "off":
        yield Finding("ok", "switched off by launch.sandbox.mode")
        return
    role = next(iter(rules.roles or roles))
    names = [*(each.adapter.name for each in harnesses(world) if each.path), "shell"]
    allowed = [name for name in names if rules.harnesses is None or name in rules.harnesses]
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as empty:
        choices = {name: rehearse(_in_a_project(world, Path(empty)), role, name) for name in allowed}
    try:
        trial = try_sandbox(world, rules.sandbox.mode or "auto")
    except NotTried as cause:
        yield Finding("warn", str(cause), "launch a seat to see what it reports")
        return
    # A user who chose Landlock has accepted its gaps.
    if trial.gaps and rules.sandbox.mode != "landlock":
        refuses = rules.steps.get("sandbox-hardening") == "refuse"
        yield Finding("fail" if refuses else "warn", trial.summary, remedy(world, trial))
    else:
        yield Finding("ok", trial.summary)
    for name, choice in choices.items():
        if not choice.confinement and choice.gaps:
            advice = "use bubblewrap as an ordinary user, or switch the harness's own sandbox off yourself"
            yield Finding("warn", f"{name}: {'; '.join(choice.gaps)}", advice)


def _in_a_project(world: World, empty: Path) -> Recorder:
    """A world in this repository, or else in `empty`: people run `doctor` in their home, where no seat may start."""
    root = repository_root(world)
    return Recorder(dict(os.environ), world.cwd if root and not world.home.is_relative_to(root) else empty.resolve())


def verified(world: World) -> Iterator[Finding]:
    from supervisor.doctor.verification import faults

    for adapter in (each.adapter for each in harnesses(world) if each.path):
        try:
            found = faults(world, adapter)
        except (Failure, OSError) as error:
            yield finding_from("fail", error)
            continue
        if found:
            advice = f"upgrade acompose, or install {adapter.name} {adapter.tested_version}"
            yield Finding("fail", f"{adapter.name}: {', '.join(found)}", advice)
        else:
            yield Finding("ok", f"{adapter.name}: the role's context arrived, and only its server started")
