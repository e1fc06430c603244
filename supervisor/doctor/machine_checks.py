"""`doctor`'s checks of this machine's directories, harnesses and sandbox. They write only in a throwaway directory."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import cache_from_source
from pathlib import Path

from policies.errors import Failure
from policies.world import World, abbreviate, repository_root
from supervisor.base.installation import PACKAGES
from supervisor.config.policy import launch_policy
from supervisor.doctor.config_checks import roster_of_a_launch
from supervisor.doctor.finding import Finding, finding_from
from supervisor.doctor.trial import NotTried, remedy, try_sandbox
from supervisor.host.harnesses import Harness, harnesses, is_newer
from supervisor.planner.steps.team import require_recent_pull
from supervisor.planner.why import rehearse
from supervisor.sandbox.gaps import NO_OVERLAYS
from supervisor.storage.recorder import Recorder


def _require_writable(directory: Path) -> None:
    """Fail unless the directory can be written, or can be made."""
    nearest = next(each for each in (directory, *directory.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise Failure(f"{nearest} is not a directory; move it out of the way")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise Failure(f"{nearest} is not writable; make it yours, with mode 700")


def state_directory(world: World) -> Iterator[Finding]:
    _require_writable(world.state)
    yield Finding("ok", abbreviate(world, world.state))


def audit_log(world: World) -> Iterator[Finding]:
    directory = world.state / "audit"
    _require_writable(directory)
    today = directory / time.strftime("%Y-%m-%d.jsonl", time.gmtime())
    if os.path.lexists(today) and (today.is_symlink() or not today.is_file() or not os.access(today, os.W_OK)):
        raise Failure(f"{today} is not a plain file that you can write; move it out of the way")
    yield Finding("ok", f"{abbreviate(world, directory)} is writable")


def bytecode(world: World) -> Iterator[Finding]:
    """Warn if bytecode cannot be cached. Compiling at every start costs more than the whole launch."""
    for source in (source for root in PACKAGES for source in root.rglob("*.py")):
        cached = Path(cache_from_source(str(source)))
        if not cached.exists() or cached.stat().st_mtime < source.stat().st_mtime:
            try:
                _require_writable(cached.parent)
            except Failure:
                compile_all = shlex.join([sys.executable, "-m", "compileall", "-q", *map(str, PACKAGES)])
                detail = f"cannot be cached in {cached.parent}, so every launch is slow"
                yield Finding("warn", detail, f"as the owner of that directory: {compile_all}")
                return
    yield Finding("ok", "cached, or cached on first use")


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
        require_recent_pull(world)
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
    # Overlays depend on the disk that holds the state, and the trial's home may be on another.
    trial = trial._replace(gaps=[gap for gap in trial.gaps if not gap.startswith(NO_OVERLAYS)])
    refuses = rules.steps.get("sandbox-hardening") == "refuse"
    for gap in {gap for choice in choices.values() for gap in choice.gaps if gap.startswith(NO_OVERLAYS)}:
        advice = f"keep {abbreviate(world, world.state)} on a local disk, or in a container on a volume"
        yield Finding("fail" if refuses else "warn", gap, advice)
    # A user who chose Landlock has accepted its gaps.
    if trial.gaps and rules.sandbox.mode != "landlock":
        yield Finding("fail" if refuses else "warn", trial.summary, remedy(world, trial))
    else:
        yield Finding("ok", trial.summary)
    for name, choice in choices.items():
        if own := [gap for gap in choice.gaps if gap.startswith(f"{name}'s ")]:
            yield Finding("warn", "; ".join(own), remedy(world, trial))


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
