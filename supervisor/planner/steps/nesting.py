"""The part of the `sandbox` step that decides what becomes of a harness's own sandbox. Ours never gives way to it.

Inside bubblewrap it runs as it is. Under Landlock, one that runs `bwrap` gets a stand-in for that. Otherwise it is
switched off, and ours closes what it would have closed.
"""

import contextlib
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from harness_adapters.protocol import BwrapUse
from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput
from policies.sandbox.reach import Reach, ReachRules
from policies.sandbox.terms import Terms
from supervisor.planner.launch import Launch
from supervisor.sandbox.backends import Backend
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.network import Network
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.state import name_for


class Nesting(NamedTuple):
    terms: Terms
    """With the limits of a sandbox that is switched off."""
    is_replaced: bool = False
    gaps: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


def _bwrap_use(launch: Launch, backend: Backend) -> BwrapUse | None:
    return launch.adapter.bwrap_use() if launch.adapter and backend.bwrap_stand_in else None


def nesting_for(launch: Launch, policy: LaunchPolicy, backend: Backend, terms: Terms, reach: Reach) -> Nesting:
    adapter = launch.adapter
    if backend.nests or not adapter or not (own := adapter.own_sandbox(launch.world, launch.arguments)):
        return Nesting(terms)
    if _bwrap_use(launch, backend):
        gap = f"{adapter.name}'s commands can write {', '.join(adapter.mount_points)} in the workspace"
        return Nesting(terms, gaps=() if own.read_only or terms.read_only else (gap,))
    # A list is the user's own rule, and refuses the launch where it cannot hold. No list is only a default.
    is_left_open = own.hosts == () and bool(backend.unenforceable(reach._replace(rules={}, network=())))
    terms = terms._replace(
        read_only=terms.read_only or own.read_only,
        hide=tuple(dict.fromkeys((*terms.hide, *own.hidden))),
        harness_pins=tuple(map(str, own.pinned)),
        harness_hosts=None if is_left_open else own.hosts,
    )
    role, parent = launch.role.reach if launch.is_role else None, launch.parent and Terms(**launch.parent["terms"])
    terms = Network().merge(terms, policy, role or ReachRules(), parent or None)
    gap = f"{adapter.name}'s commands reach the network, which its own sandbox would close"
    notice = f"{adapter.name}'s own sandbox cannot start in {backend.name}, so ours takes its place"
    return Nesting(terms, True, (gap,) * is_left_open, (notice,))


def refusal(launch: Launch, backend: Backend, rules: list[str]) -> BadInput:
    """For rules of a replaced sandbox that the back end cannot hold."""
    return BadInput(
        f"{launch.harness.name}'s own sandbox cannot start in {backend.name}, which cannot enforce its rules "
        f"({', '.join(rules)}); use bubblewrap, drop those rules, or keep only that sandbox with --sandbox off"
    )


def bwrap_directory(launch: Launch, confinement: Confinement) -> Path | None:
    """The directory that holds the stand-in, also if the sandbox is off now: a user can turn it on at any time."""
    backend = confinement.backend
    if not (use := _bwrap_use(launch, backend)):
        return None
    start = [sys.executable, "-IS", backend.bwrap_stand_in]
    may_stay_open = "/".join(use.may_stay_open)
    directory = launch.world.state / "notes" / f"bwrap-{name_for((*start, may_stay_open))}"
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.join([*start, str(directory), may_stay_open])} "$@"\n')
    if not launch.dry_run:
        program = make_private_directory(directory) / "bwrap"
        if not os.access(program, os.X_OK) or program.read_bytes() != script:
            replace_entry(program, script, 0o700)
        launch.world.wrote(program, script)
        for path in use.directories:
            with contextlib.suppress(OSError):  # it is there, or the bare harness could not make it either
                path.mkdir(0o700)
            launch.world.forget(path)
            launch.world.kind(path)
    return directory
