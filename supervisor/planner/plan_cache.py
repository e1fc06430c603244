"""Storing plans and answers where `supervisor.base.plans` finds them."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.base import plans
from supervisor.base.background_gc import COLLECTION_LOCK
from supervisor.base.installation import INSTALL_ROOT, PACKAGES
from supervisor.base.locks import take_lock
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Grammar, Invocation
    from supervisor.base.plans import Plan

MAX_PLANS_IN_A_FOLDER = 16


def hold_off_collection(world: Recorder, patience: float) -> None:
    """Make `gc` wait until this process ends, or it would remove a bundle that no stored plan names yet."""
    with contextlib.suppress(OSError):  # no state directory, so nothing to collect
        lock = os.open(world.state / COLLECTION_LOCK, os.O_RDONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
        take_lock(lock, shared=True, patience=patience)


def store_plan(world: Recorder, invocation: "Invocation", grammar: "Grammar", args: list[str], plan: "Plan") -> None:
    folder = plans.folder_for(invocation, world.env)
    # A plan's name depends on the index, so the index keeps the variables that the folder's other plans read.
    earlier = plans.stored_index(folder)
    index = (grammar, sorted({*world.variables_read(), *(earlier[1] if earlier else ())}))
    warm = plan | {"steps": {name: step | {"duration_ms": 0} for name, step in plan["steps"].items()}}
    _store(world, Path(folder), plans.plan_name(index, args, world.env), warm, index)


def store_answer(world: Recorder, argv: list[str], answer: str) -> None:
    _store(world, Path(plans.folder_for(argv, world.env)), plans.ANSWER, answer)


def _store(world: Recorder, folder: Path, name: str, value: object, index: object = None) -> None:
    # Failing to store costs only speed.
    with contextlib.suppress(OSError):
        _record_product(world)
        if not world.trusted or not world.state.is_dir():
            return
        make_private_directory(folder)
        replace_entry(folder / name, plans.pack((world.seal(), value)), 0o600)
        if index:
            replace_entry(folder / plans.INDEX, plans.pack(index), 0o600)
        for old in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)[:-MAX_PLANS_IN_A_FOLDER]:
            old.unlink()


def _record_product(world: Recorder) -> None:
    """Make our own code an input of the plan, so that an upgrade shows. A wheel's RECORD covers all its files."""
    if records := list(INSTALL_ROOT.glob("acompose-*.dist-info/RECORD")):
        world.forget(*PACKAGES)  # the embedded roster is among them
    for path in records or [source for package in PACKAGES for source in package.rglob("*.py")]:
        world.read(path)
