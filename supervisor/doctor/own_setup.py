"""Trying the user's own set-up in real seats of this project, against the same outside.

Each seat is a true launch in which git stands in for the harness, so no model is called and no hook runs.
"""

import contextlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from policies.errors import Failure
from policies.world import World
from supervisor.config.policy import launch_policy
from supervisor.doctor.config_checks import roster_of_a_launch
from supervisor.doctor.finding import Finding, finding_from
from supervisor.doctor.server_trial import Tried, can_try, try_servers
from supervisor.doctor.trial import last_error_line, launcher
from supervisor.host.harnesses import harnesses

_SEAT_SECONDS = 60
_AUTHOR = ("git", "var", "GIT_AUTHOR_IDENT")


def own_setup(world: World, role: str | None) -> Iterator[Finding]:
    if not can_try(world):
        yield Finding("warn", "your git identity and servers were not tried", "run this in one of your repositories")
        return
    rules, roster = launch_policy(world, remember=False).rules, roster_of_a_launch(world)
    slug = roster.role(role or next(iter(rules.roles or roster.roles))).slug
    installed = [each.adapter.name for each in harnesses(world) if each.path]
    for harness in (name for name in installed if rules.harnesses is None or name in rules.harnesses):
        try:
            yield _compared_identities(slug, harness)
        except Failure as error:
            yield finding_from("fail", error)
    tried = try_servers(world, role=role, compare=True)
    if answered := [each.name for each in tried if each.tools is not None]:
        yield Finding("ok", f"these servers answered: {', '.join(answered)}")
    yield from (_about_failed(each) for each in tried if each.tools is None)


def _about_failed(tried: Tried) -> Finding:
    name, detail = tried.name, f"{tried.role}: {tried.cause}"
    if tried.terms and tried.terms.is_direct:
        return Finding("warn", detail, "correct it, unless it needs the harness's login, which this check lacks")
    if tried.answers_outside:
        advice = f"see `acompose why` about the path or host that it needs, and add that to x-aos.allow of {name}"
        return Finding("fail", f"{detail} (it answers outside the sandbox)", advice)
    also = " (also outside the sandbox)" * (tried.answers_outside is False)
    return Finding("fail", detail + also, f"correct {name} in the inventory")


def _compared_identities(role: str, harness: str) -> Finding:
    seat, inside = f"{role} {harness}", _identity_in_a_seat(role, harness)
    if inside == (identity := git_identity()):
        return Finding("ok", f"{seat}: git commits as {identity}, as it does outside")
    detail = f"{seat}: git commits as {inside}, but outside as {identity}"
    return Finding("fail", detail, "find the file with `git config --show-origin user.email`, then `acompose why FILE`")


def _identity_in_a_seat(role: str, harness: str) -> str:
    with tempfile.TemporaryDirectory(prefix="acompose-trial-") as folder:
        stand_in = Path(folder, harness)
        stand_in.write_text(f"#!/bin/sh\n{shlex.join(_AUTHOR)} || echo nobody\n")
        stand_in.chmod(0o700)
        env = {**os.environ, "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}
        words = [launcher(), "launch", "--no-pause", role, harness]
        try:
            done = subprocess.run(
                words, input="", capture_output=True, text=True, errors="replace", timeout=_SEAT_SECONDS, env=env
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"{role} {harness} gave no answer in {_SEAT_SECONDS} s; launch it to see why") from None
    if done.returncode or not done.stdout:
        raise Failure(f"{role} {harness} did not start: {last_error_line(done)}; launch it to see why")
    return done.stdout.splitlines()[-1].rsplit(" ", 2)[0]


def git_identity() -> str:
    """The author of a commit made here, as `Name <address>`."""
    with contextlib.suppress(OSError):
        done = subprocess.run(_AUTHOR, capture_output=True, text=True, errors="replace")
        if not done.returncode:
            return done.stdout.rsplit(" ", 2)[0]
    return "nobody"
