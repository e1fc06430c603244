"""Bringing a staged home to the state that a launch wants, and changing nothing else in it."""

import json
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness_adapters.protocol import File, HomeEntry, Link, Settings
from policies.world import World
from supervisor.base.locks import Lock
from supervisor.base.system import digest
from supervisor.home import settings
from supervisor.home.tree import HomeTree
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.state import name_for, read_object

# What we last put at each path: {"link": target}, {"file": digest} or {"settings": fingerprint}.
Placed = dict[str, dict[str, Any]]


def home_for(world: World, role: str, harness: str, workspace: Path, *distinctions: object) -> Path:
    return world.state / "homes" / f"{role[:40]}-{harness}-{name_for((role, str(workspace), distinctions))[:10]}"


def ledger_path(home: Path) -> Path:
    """The record of what we placed in a home. No seat can write it, even if the home is nested in another."""
    return next(up for up in home.parents if up.name in ("homes", "layers")) / f"{home.name}.json"


def lock_path(home: Path) -> Path:
    return ledger_path(home).with_suffix(".lock")


def read_ledger(world: World, home: Path) -> dict[str, Any]:
    return read_object(world.unrecorded(), ledger_path(home))


def link_targets(ledger: dict[str, Any]) -> list[str]:
    steps = (placed for placed in ledger.values() if isinstance(placed, dict))
    return [was["link"] for placed in steps for was in placed.values() if was.get("link")]


def stage(world: World, home: Path, workspace: Path, step: str, entries: Sequence[HomeEntry]) -> None:
    """Place one step's entries, and take away those that it placed before and no longer wants."""
    make_private_directory(home.parent)
    with Lock(lock_path(home)), HomeTree(make_private_directory(home)) as tree:
        ledger = read_ledger(world, home)
        before: Placed = ledger.get(step, {})

        def save(placed: Placed) -> None:
            if repr(ledger.get(step)) != repr(placed):
                ledger.update({step: placed, "workspace": str(workspace)})
                replace_entry(ledger_path(home), json.dumps(ledger).encode(), 0o600)

        wanted = {entry.path: entry for entry in entries}
        # Noted first, so that a kill cannot leave a link that no later launch knows to remove.
        save(before | {path: {"link": None} for path in wanted if path not in before})
        for path in before.keys() - wanted.keys():
            _withdraw(tree, path, before[path])
        placed = {path: _place(world, tree, entry, before.get(path, {})) for path, entry in wanted.items()}
        save(placed)
        _record_links(world, tree, [entry.path for entry in entries if isinstance(entry, Link)])


def _withdraw(tree: HomeTree, path: str, was: dict[str, Any]) -> None:
    if tree.link_target(path) is not None or ("file" in was and digest(tree.read(path) or b"") == was["file"]):
        tree.remove(path)
    elif "link" not in was and tree.status(path):
        tree.set_aside(path)


def _place(world: World, tree: HomeTree, entry: HomeEntry, was: dict[str, Any]) -> dict[str, Any]:
    if isinstance(entry, Link):
        _place_link(world, tree, entry)
        return {"link": str(entry.target)}
    if isinstance(entry, File):
        data = entry.text.encode(errors="surrogateescape")
        found = tree.read(entry.path)
        if found != data:
            _replace(tree, entry.path, data, is_ours=found is not None and digest(found) == was.get("file"))
        world.wrote(tree.root / entry.path, data)
        return {"file": digest(data)}
    _place_settings(world, tree, entry, was.get("settings"))
    return {"settings": settings.fingerprint(entry.data)}


def _place_settings(world: World, tree: HomeTree, entry: Settings, before: object) -> None:
    data = tree.read(entry.path, settings.MAX_BYTES)
    seats = None if data is None else settings.parse(entry, data)
    table = _first_settings(world, tree.root, entry) if seats is None else settings.merged(entry, before, seats)
    if data is None or repr(table) != repr(seats):
        data = settings.render(entry, table)
        _replace(tree, entry.path, data, is_ours=seats is not None)
    if entry.volatile:
        world.kind(tree.root / entry.path)
    else:
        world.wrote(tree.root / entry.path, data)


def _first_settings(world: World, home: Path, entry: Settings) -> settings.Table:
    others, workspace = {}, read_ledger(world, home).get("workspace")
    role_and_harness = home.name.rpartition("-")[0]
    for other in home.parent.iterdir() if entry.portable or entry.portable_here else ():
        if other != home and not other.suffix and other.name.rpartition("-")[0] == role_and_harness:
            ledger = read_ledger(world, other)
            placed = [step[entry.path] for step in ledger.values() if isinstance(step, dict) and entry.path in step]
            if placed:
                others[other] = settings.OtherHome(ledger.get("workspace") == workspace, placed[0].get("settings"))
    return settings.inherited(entry, others)


def _replace(tree: HomeTree, path: str, data: bytes, is_ours: bool) -> None:
    if not is_ours and tree.status(path) and tree.link_target(path) is None:
        tree.set_aside(path)
    tree.write(path, data)


def _place_link(world: World, tree: HomeTree, link: Link) -> None:
    if link.create:
        if not link.target.is_dir():
            make_private_directory(link.target)
            world.forget(link.target)
        world.kind(link.target)
    found = tree.link_target(link.path)
    if found == str(link.target):
        return
    left = tree.status(link.path) if found is None else None
    if left:
        # The real file's date is an input of the plan only if the seat's own file may be left in the link's place.
        dates = world.unrecorded() if link.adopt or link.firm else world
        is_newer = stat.S_ISREG(left.st_mode) and left.st_mtime_ns > dates.modified(link.target)
        # A seat can write beside the real login, so a link there may be its own and is not followed.
        if is_newer and link.adopt and not link.target.is_symlink() and (login := tree.read(link.path)) is not None:
            replace_entry(make_private_directory(link.target.parent) / link.target.name, login, 0o600, durable=True)
        elif is_newer and not link.firm and not link.target.is_dir():
            return
        elif link.adopt and stat.S_ISREG(left.st_mode):
            tree.remove(link.path)  # an older login holds a spent token
        else:
            tree.set_aside(link.path)
    tree.link(link.path, str(link.target))


def _record_links(world: World, tree: HomeTree, paths: list[str]) -> None:
    by_directory = defaultdict(list)
    for path in paths:
        by_directory[os.path.dirname(path)].append(path)
    for directory, links in by_directory.items():
        seen = world.links(tree.root / directory, tuple(map(os.path.basename, links)))
        if seen != tuple(map(tree.link_target, links)):
            world.distrust()
