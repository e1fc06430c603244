"""Where a confined seat writes what it cannot write in the real home: caches, scratch files, nested seats."""

import contextlib
from dataclasses import replace
from pathlib import Path

from harness_adapters.protocol import Setup
from policies.errors import BadInput, Failure, cause_of
from policies.reach import Reach
from supervisor.home.staging import stage
from supervisor.planner.launch import Draft
from supervisor.sandbox.seat_variables import cache_links, cache_variables, git_variables, runtime_directory


def furnish(draft: Draft, reach: Reach) -> tuple[Path | None, Setup]:
    """The seat's staged home or a stand-in for one, if either can be had, and what sends its tools there."""
    world, adapter = draft.world, draft.adapter
    staged = draft.home if draft.stages_home else None
    private: Path | None = staged
    directory, setup = staged or draft.own_directory("caches"), Setup()
    try:
        if adapter and not draft.home and (not draft.stages_home or falls_back_on_real_home(draft)):
            setup = adapter.shelter(draft.seat, directory)
        setup += runtime_directory(directory, reach.grants)
        links = cache_links(world, adapter.downloads(world) if adapter else [])
        if not draft.dry_run:
            stage(world, directory, draft.workspace, "sandbox", (*links, *setup.entries))
            world.kind(directory)
        private = directory
    except (Failure, OSError) as error:
        setup = Setup()
        world.distrust()
        if "runtime-home" not in draft.degraded():
            draft.notify("sandbox", f"warning: the seat's caches and scratch files are not set up: {cause_of(error)}")
    caches = cache_variables(world, private or Path("/tmp"), draft.workspace)
    return private, replace(setup, entries=()) + Setup(env={**caches, **git_variables(world, draft.workspace)})


def falls_back_on_real_home(draft: Draft) -> bool:
    """Staging failed, so the harness needs its real settings, with other servers' secrets in them.

    Not if a seat may have caused that, by spoiling its home.
    """
    if not draft.stages_home or draft.home:
        return False
    home = draft.own_directory(draft.bundle is None, False)
    try:
        draft.harness.settle(draft.seat_in(home))
    except BadInput:  # one of the user's own files is broken
        return True
    except OSError:
        pass
    return not home.is_dir()


def make_startup_files(draft: Draft, reach: Reach) -> None:
    """Write for the harness what it would write itself, where it will not be able to."""
    world = draft.world
    for path, text in draft.adapter.startup_files(draft.seat).items() if draft.adapter and not draft.dry_run else ():
        if reach.rule_for(world.unrecorded().resolve(path)).access != "write":
            with contextlib.suppress(OSError):  # it is there, or the bare harness could not write it either
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x") as file:
                    file.write(text)
                world.forget(path.parent)
                world.distrust()  # what was read there before is no longer in the proof
            world.kind(path)
