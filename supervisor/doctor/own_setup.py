"""Trying the user's own set-up in real seats of this project, against the same outside.

Each seat is a true launch in which `seat_probe` stands in for the harness, so no model is called and no hook runs.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from policies.errors import Failure
from policies.mcp.servers import Server
from policies.world import World, repository_root
from supervisor.config.policy import launch_policy
from supervisor.doctor.config_checks import roster_of_a_launch
from supervisor.doctor.finding import Finding, finding_from
from supervisor.doctor.trial import last_error_line, launcher
from supervisor.host.harnesses import PATIENCE_SECONDS, harnesses
from supervisor.mcp.selection import select_servers

# A first `npx` or `uvx` downloads the server.
SERVER_SECONDS = 60
_PROBE = (sys.executable, "-I", "-m", "supervisor.doctor.seat_probe")


def own_setup(world: World, role: str | None) -> Iterator[Finding]:
    root = repository_root(world)
    if not root or world.home.is_relative_to(root):
        yield Finding("warn", "your git identity and servers were not tried", "run this in one of your repositories")
        return
    rules, roster = launch_policy(world, remember=False).rules, roster_of_a_launch(world)
    roles = [roster.role(each).slug for each in ([role] if role else rules.roles or roster.roles)]
    seats: dict[str, list[Server]] = {}
    for slug in roles:
        tried = {server.name for servers in seats.values() for server in servers}
        untried = [each for each in select_servers(world, roster, slug, rules.mcp).servers if each.name not in tried]
        if untried or not seats:
            seats[slug] = untried
    installed = [each.adapter.name for each in harnesses(world) if each.path]
    for harness in (name for name in installed if rules.harnesses is None or name in rules.harnesses):
        for slug, servers in seats.items():
            try:
                yield from _compared(slug, harness, servers)
            except Failure as error:
                yield finding_from("fail", error)


def _compared(role: str, harness: str, servers: Sequence[Server]) -> Iterator[Finding]:
    seat, inside = f"{role} {harness}", _in_a_seat(role, harness, servers)
    if inside["git"] == (identity := git_identity()):
        yield Finding("ok", f"{seat}: git commits as {identity}, as it does outside")
    else:
        detail = f"{seat}: git commits as {inside['git']}, but outside as {identity}"
        yield Finding(
            "fail", detail, "find the file with `git config --show-origin user.email`, then `acompose why FILE`"
        )

    failed = [server for server in servers if inside["faults"][server.name]]
    if answered := [server.name for server in servers if server not in failed]:
        yield Finding("ok", f"{seat}: these servers answered: {', '.join(answered)}")
    outside = _outside(harness, failed)["faults"] if failed else {}
    for server in failed:
        name, cause = server.name, inside["faults"][server.name]
        if not outside[name]:
            advice = f"see `acompose why` about the path or host that it needs, and add that to x-aos.allow of {name}"
            yield Finding("fail", f"{seat}: {name} answers outside a seat, but not inside ({cause})", advice)
        elif server.url:
            detail = f"{seat}: {name} did not answer, nor outside a seat ({cause})"
            yield Finding("warn", detail, "correct it, unless it needs the harness's login, which this check lacks")
        else:
            detail = f"{seat}: {name} does not answer, nor outside a seat ({cause})"
            yield Finding("fail", detail, f"correct {name} in the inventory")


def _in_a_seat(role: str, harness: str, servers: Sequence[Server]) -> dict[str, Any]:
    path = os.environ.get("PATH", os.defpath)
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as folder:
        # PATH is put back, since a server may itself run the real harness.
        stand_in = Path(folder, harness)
        stand_in.write_text(f'#!/bin/sh\nPATH={shlex.quote(path)} exec {shlex.join([*_PROBE, harness])} "$@"\n')
        stand_in.chmod(0o700)
        words = [launcher(), "launch", "--no-pause", role, harness]
        return _report(f"{role} {harness}", words, servers, env={**os.environ, "PATH": f"{folder}:{path}"})


def _outside(harness: str, servers: Sequence[Server]) -> dict[str, Any]:
    """Probe with no sandbox, away from the project, where `npx` would run what a seat has put in `node_modules`."""
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as empty:
        return _report(f"{harness} outside a seat", [*_PROBE, harness], servers, cwd=empty)


def _report(place: str, words: list[str], servers: Sequence[Server], **options: Any) -> dict[str, Any]:
    seconds, asked = SERVER_SECONDS + PATIENCE_SECONDS, json.dumps([asdict(server) for server in servers])
    try:
        done = subprocess.run(
            words, input=asked, capture_output=True, text=True, errors="replace", timeout=seconds, **options
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{place} gave no answer in {seconds} s; launch it to see why") from None
    if done.returncode or not done.stdout:
        raise Failure(f"{place} did not start: {last_error_line(done)}; launch it to see why")
    report: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return report


def git_identity() -> str:
    """The author of a commit made here, as `Name <address>`."""
    with contextlib.suppress(OSError):
        done = subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], capture_output=True, text=True, errors="replace")
        if not done.returncode:
            return done.stdout.rsplit(" ", 2)[0]
    return "nobody"
