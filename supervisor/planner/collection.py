"""Finding and removing the state that nothing uses."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from harness_adapters import all_adapters
from harness_adapters.protocol import Arguments
from policies.errors import UsageError
from policies.world import World
from supervisor.audit import diagnostics
from supervisor.audit.seats import abandoned
from supervisor.base import plans, proof
from supervisor.base.background_gc import CHECKPOINT_BUDGET_VARIABLE, COLLECTION_LOCK
from supervisor.base.environment import LAUNCH_ID, SEAT
from supervisor.base.keeper_client import keeper_files
from supervisor.base.locks import Lock, is_a_launch_starting
from supervisor.base.record_lookup import all_records
from supervisor.base.seat_record import records_folder
from supervisor.base.system import read_regular, remove_tree
from supervisor.checkpoints import retention
from supervisor.home.staging import ledger_path, link_targets, lock_path, read_ledger
from supervisor.planner.layer_collection import UNASKED_GONE_SECONDS, LayerCollection, LayerTotals, age_of, budget_from
from supervisor.roles.projection_records import bundles_in_use, read_record
from supervisor.sandbox import layers, saved_files
from supervisor.sandbox.features.caches import CACHES
from supervisor.sandbox.git_access import provenance
from supervisor.sandbox.git_store import store as git_stores
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.resolution import layer_of, repository_of
from supervisor.storage.atomic import STAGE_PREFIX, stage_name
from supervisor.storage.recorder import Recorder

# A command that takes no lock may still be filling one that is younger than this.
_UNUSED_ANSWERS_SECONDS = 60 * 24 * 3600
_UNUSED_GIT_SECONDS = 30 * 24 * 3600
_ABANDONED_STAGE_SECONDS = 3600
_LAUNCH_SECONDS = 3
# Unasked, spare what a command that is no launch may still need.
_UNASKED_SECONDS = 600
_KEPT = ".kept"


class Collected(NamedTuple):
    removed: list[Path]
    rescued: list[Path]
    """Where the plain files of each dropped layer are now."""
    totals: LayerTotals | None = None
    checkpoints: tuple[retention.Holding, ...] = ()


def keep(world: World, bundle: Path) -> None:
    """Spare a bundle from the background collection. Its path was printed, so we cannot tell who uses it."""
    if bundle.is_relative_to(world.state):
        with contextlib.suppress(OSError):  # a sandboxed seat can reuse a bundle, and write none
            (bundle / _KEPT).touch()


def collect(
    world: World,
    *,
    dry_run: bool = False,
    audit_days: int | None = None,
    unasked: bool = False,
    budget: int | None = None,
    checkpoint_budget: int | None = None,
) -> Collected:
    """Remove what is unused, and trim the layers and the checkpoints to their budgets."""
    checkpoint_budget = checkpoint_budget_from(world) if checkpoint_budget is None else checkpoint_budget
    budget = budget_from(world) if budget is None else budget
    if not world.state.is_dir():
        return Collected([], [], LayerTotals([], []))
    # Outside the lock, for which launches wait: layers can hold millions of files.
    trimming = LayerCollection(world, _environments(), dry_run)
    totals = trimming.run(budget, unasked)
    dropped, kept = retention.collect(str(world.state), checkpoint_budget, dry_run=dry_run, unasked=unasked)
    is_a_launch_starting(str(world.state), _LAUNCH_SECONDS)  # waited for here, since it may need the lock
    with Lock(world.state / COLLECTION_LOCK):
        unused = [*_unused(world, unasked), *_expired_logs(world, audit_days), *diagnostics.surplus(world.state)]
        unused += map(Path, git_stores.unused_in(str(world.state), _UNUSED_GIT_SECONDS))
        if unasked:
            unused = [path for path in unused if age_of(path) > _UNASKED_SECONDS and not (path / _KEPT).exists()]
        if not dry_run:
            for adapter in all_adapters():
                adapter.share_history(world, Arguments())
            for path in unused:
                _remove(path)
    return Collected([*unused, *trimming.removed, *map(Path, dropped)], trimming.rescued, totals, tuple(kept))


def checkpoint_budget_from(world: World, given: str | None = None) -> int:
    return budget_from(world, given, "--checkpoint-budget", CHECKPOINT_BUDGET_VARIABLE, retention.DEFAULT_BUDGET)


def drop_layer(world: World, checkout: Path, dry_run: bool) -> Collected:
    """Remove all that the seats of a repository left for later ones."""
    real = RealPaths(world)
    dropping = LayerCollection(world, _environments(), dry_run)
    dropping.drop(layer_of(world, real, repository_of(world, real, real.of(checkout))))
    return Collected(dropping.removed, dropping.rescued)


def _unused(world: World, unasked: bool) -> Iterator[Path]:
    used = {str(bundle) for bundle in bundles_in_use(world)}
    for folder in _children(world, "plans"):
        stored = [path for path in folder.glob("*") if path.name != plans.INDEX]
        proofs = {path: paths for path in stored if (paths := _paths_if_current(path)) is not None}
        used.update(*proofs.values())
        yield from [path for path in stored if path not in proofs] if proofs else [folder]

    # In this order: a launch that took a plan before it went stale is now either starting or among the processes.
    if is_a_launch_starting(str(world.state)):
        return
    environments = _environments()
    # A seat of the Go launcher names its bundle only in this variable.
    used.update(env.get("AGENT_COMPOSE_SESSION_BUNDLE", "") for env in environments)
    # A merge needs the settings that its seat had.
    used.update(
        each["settings"] for layer in _children(world, "layers") for each in layers.seats_in(str(layer)).values()
    )
    for seat in _live_seats(environments):
        used.update(filter(None, [seat["path"], seat["home"], seat["bundle"], *seat["private_files"]]))

    for launch_id in abandoned(world, {env.get(LAUNCH_ID, "") for env in environments}):
        yield from map(Path, filter(os.path.lexists, keeper_files(str(world.state), launch_id)))

    for home in _children(world, "homes"):
        if home.is_dir():
            ledger = read_ledger(world, home)
            nested = [world.state / "homes" / each.name for each in home.glob(".nested-*") if each.is_dir()]
            is_recent = unasked and age_of(home) < UNASKED_GONE_SECONDS
            if str(home) in used or os.path.exists(ledger.get("workspace", home)) or is_recent or _holds_work(home):
                used.update(link_targets(ledger))
                # Only a seat that may not write the repository's caches has any here, and they are for that seat alone.
                if str(home) not in used and os.path.lexists(home / CACHES):
                    yield home / CACHES
            else:
                yield home
                yield from (path(each) for each in (home, *nested) for path in (ledger_path, lock_path))

    # A launch tries bubblewrap out in one of these, and in the home before there is a state directory.
    trials = [
        *world.state.glob(f"{STAGE_PREFIX}*"),
        *(path.parent for path in world.home.glob(f"{STAGE_PREFIX}*/seats")),
    ]
    yield from (path for path in trials if age_of(path) > _ABANDONED_STAGE_SECONDS)
    for path in _children(world, "projections"):
        record = read_record(world, path.stem)
        if record and not unasked and not os.path.lexists(record.target):
            yield path

    yield from () if unasked else provenance.leftovers(world)  # its disk may only be away

    states = {f"{world.state}/", f"{world.resolve(world.state)}/"}
    tops = {
        "/".join(path.removeprefix(state).split("/")[:2]) for state in states for path in used if path.startswith(state)
    }
    for top in ("bundles", "git", "mcp", "notes", "settings"):
        for path in _children(world, top):
            in_progress = path.name.startswith(STAGE_PREFIX) and age_of(path) < _ABANDONED_STAGE_SECONDS
            if (top, path.name) == ("mcp", "answers"):  # what servers last said, which no plan names
                yield from (each for each in path.iterdir() if age_of(each) > _UNUSED_ANSWERS_SECONDS)
            elif f"{top}/{path.name}" not in tops and not in_progress and path.suffix != ".lock":
                yield path


def _environments() -> list[dict[str, str]]:
    return [process.info["environ"] or {} for process in psutil.process_iter(["environ"])]


def _live_seats(environments: list[dict[str, str]]) -> Iterator[dict[str, Any]]:
    """The description of every seat that still has a process, even one whose harness has ended."""
    for path in filter(None, {env.get(SEAT) for env in environments}):
        with contextlib.suppress(OSError, ValueError):
            yield {**json.loads(read_regular(path, 1 << 24) or b""), "path": path}


def _holds_work(home: Path) -> bool:
    """Whether it holds conversations, or anything that a seat saved as `~/name`."""
    if saved_files.in_session_home(str(home)):
        return True
    real = home.resolve()
    patterns = [pattern for adapter in all_adapters() for pattern in adapter.history]
    return any(found.resolve().is_relative_to(real) for pattern in patterns for found in home.glob(pattern))


def _paths_if_current(plan: Path) -> list[str] | None:
    """The files that a plan rests on, if a launch with the right variables would still use it."""
    stored = plans.unpack(str(plan))
    with contextlib.suppress(TypeError, ValueError, LookupError):  # damaged, or from another version
        if proof.files_hold(stored[0]):
            return list(map(os.fsdecode, proof.paths_in(stored[0])))
    return None


def _expired_logs(world: World, days: int | None) -> list[Path]:
    if days is None:
        return []
    from supervisor.sync.reports import unsent_logs

    oldest_kept = f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"
    sent = set(world.state.glob("audit/????-??-??.jsonl")).difference(unsent_logs(world))
    logs = [log for log in sorted(sent) if log.stem < oldest_kept]
    state, since = str(world.state), datetime.fromisoformat(f"{oldest_kept}T00:00Z").timestamp()
    old = {each["launch_id"] for each in all_records(state) if each["is_settled"] and (each["ended"] or 0) < since}
    return logs + [path for path in sorted(Path(records_folder(state)).glob("*")) if path.name.split(".")[0] in old]


def _children(world: World, folder: str) -> list[Path]:
    return sorted((world.state / folder).glob("*"))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Renamed first, so that a kill cannot leave half of something under its own name.
        remove_tree(path.rename(path.with_name(stage_name())))
    else:
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    os.nice(10)
    try:
        collect(Recorder.of_caller(), unasked=True)
    except UsageError:  # the budget is mistyped, which `gc` says when it is asked; the rest is still to be done
        collect(Recorder.of_caller(), unasked=True, budget=sys.maxsize, checkpoint_budget=sys.maxsize)
