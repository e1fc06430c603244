"""The `caches` step: where a confined seat writes what it cannot write in the real home."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness_adapters.protocol import Setup
from policies.errors import BadInput, Failure
from policies.roles.composition import Bundle
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.results import Result
from supervisor.planner.steps.home import SessionHome, own_directory, place, seat_of, staged_home
from supervisor.sandbox.features.caches import cache_links, runtime_directory, settings_by_variable
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.layers import CACHES_SUFFIX


class Caches(NamedTuple):
    directory: Path | None = None
    """The seat's staged home, or a stand-in for one."""
    setup: Setup = Setup()
    uses_real_settings: bool = False
    """Staging failed, so the harness needs its real settings, with other servers' secrets in them."""
    shared: Path | None = None
    """The repository's caches, for a seat that writes in its workspace and has no private home."""


def caches(launch: Launch, confinement: Confinement | None, bundle: Bundle | None, home: SessionHome) -> Result[Caches]:
    if not confinement:
        return Result(Caches(), skipped=True)
    world, adapter = launch.world, launch.adapter
    uses_real_settings = launch.stages_home and not home.path and _was_not_spoiled(launch, confinement, bundle)
    directory = (launch.stages_home and home.path) or own_directory(launch, confinement, "caches")
    layer = confinement.reach.layer
    has_own = confinement.has_private_home or confinement.is_nested or confinement.terms.read_only
    shared = None if has_own or not layer else layer.with_name(f"{layer.name}{CACHES_SUFFIX}")
    try:
        setup = Setup()
        if adapter and not home.path and (uses_real_settings or not launch.stages_home):
            setup = adapter.setup_without_home(seat_of(launch, confinement, home, PrivateFiles(launch)), directory)
        setup += runtime_directory(directory, confinement.reach.grants)
        setup += settings_by_variable(world, confinement, directory)
        downloads = adapter.downloads(world) if adapter else []
        links = () if confinement.has_private_home else cache_links(world, confinement, downloads)
        if shared:
            place(launch, shared, f"caches of {adapter and adapter.name}", tuple(links))
        place(launch, directory, "sandbox", (*(() if shared else links), *setup.entries))
    except (Failure, OSError) as error:
        return Result(Caches(uses_real_settings=uses_real_settings), failure=error)
    if not launch.dry_run:
        world.kind(directory)
        world.kind(shared or directory)
    return Result(Caches(directory, replace(setup, entries=()), uses_real_settings, shared))


def _was_not_spoiled(launch: Launch, confinement: Confinement, bundle: Bundle | None) -> bool:
    """Whether staging failed for a reason that no seat can have arranged by damaging its home."""
    path = staged_home(launch, confinement, bundle)
    try:
        launch.harness.home_setup(seat_of(launch, confinement, SessionHome(path), PrivateFiles(launch)))
    except BadInput:  # one of the user's own files is broken
        return True
    except OSError:
        pass
    return not path.is_dir()
