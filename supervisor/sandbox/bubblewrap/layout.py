"""Which mount gives each rule of a `Reach`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.sandbox.grants import GRANTED_LINKS
from policies.sandbox.reach import NOT_THERE, Access, Copy, Reach, Rule, ancestors
from policies.world import World
from supervisor.sandbox.bubblewrap import settings_tree
from supervisor.sandbox.bubblewrap.mounts import SEAT_DIRECTORY

if TYPE_CHECKING:
    from supervisor.base.plans import Operation, Protection
    from supervisor.sandbox.bubblewrap.tree import Kind, Mount
    from supervisor.sandbox.layers import Overlay

# Root's own uid is enough to write these, with no capability at all.
_KERNEL_CONTROLS = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs")
_OPENING: tuple[Access, ...] = ("write", "read", "home", "layered", "copied", "filtered", "private")


class Layout(NamedTuple):
    mounts: "list[Mount]"
    """Each before those beneath it."""
    overlays: "list[Overlay]"
    protections: "list[Protection]"
    """These come after the mounts, and the keeper puts them back."""
    settings: str
    placeholders: "tuple[Protection, ...]" = ()
    """Directories that overlays need and the machine lacks. If the user removes one, it is not put back."""


def lay_out(world: World, reach: Reach, *, nested: bool, overlays: bool) -> Layout:
    work = _Work(world, reach, nested, overlays and not nested)
    for _, rule in reach.in_order():
        work.add(rule)
    if nested:  # the parent's keeper listens there
        work.mount("write" if reach.rule_for(reach.workspace).access == "write" else "read", Path(SEAT_DIRECTORY))
    settings = ""
    if not nested:
        for link, directory in zip(GRANTED_LINKS, _granted_directories(world, reach), strict=False):
            work.mount("link", Path(link), str(directory))
        copies = dict.fromkeys(work.file_places, Copy(b"", 0o600)) | {path: reach.copies[path] for path in work.copied}
        settings = str(settings_tree.store(world, copies, work.links, work.places))
    for mount in work.mounts:
        if Path(mount["path"]) in work.copied:
            mount["source"] = settings + mount["path"]
    for path in work.copied:
        if pin := work.protections.get(("pin", str(path))):
            pin["source"] = f"{settings}{path}"
    return Layout(work.mounts, work.overlays, list(work.protections.values()), settings, tuple(work.placeholders))


def _granted_directories(world: World, reach: Reach) -> list[Path]:
    """Codex can run no command if it cannot write in one of these."""
    granted = [world.resolve(Path(grant)) for grant in reach.grants if grant.startswith("/")]
    return [
        path
        for path in granted
        if path != reach.workspace and not path.is_relative_to("/dev") and reach.rule_for(path).access == "write"
        if world.kind(path) == "directory" and os.access(path, os.W_OK)
    ]


class _Work:
    def __init__(self, world: World, reach: Reach, nested: bool, overlays: bool) -> None:
        self._world = world
        self._reach = reach
        self._nested = nested
        self._can_overlay = overlays
        opened = (path for path, rule in reach.rules.items() if rule.access in _OPENING and not self._is_pin(rule))
        self._opened_beneath = {up for path in opened for up in ancestors(path)}
        self._mounted: dict[Path, Kind] = {Path("/"): "read", Path("/dev"): "empty", Path("/run"): "temporary"}
        self._homes: set[Path] = set()
        self.mounts: list[Mount] = []
        self.overlays: list[Overlay] = []
        self.protections: dict[tuple[str, str], Protection] = {}
        self.placeholders: list[Protection] = []
        # What goes into the directory of settings.
        self.copied: set[Path] = set()
        self.links: dict[Path, str] = {}
        self.places: set[Path] = set()
        self.file_places: set[Path] = set()
        for control in _KERNEL_CONTROLS if os.geteuid() == 0 else ():
            self._protect("pin", Path(control))

    def add(self, rule: Rule) -> None:
        path, access = rule.path, rule.access
        holder = next((up for up in ancestors(path) if up in self._mounted), path)
        around = self._mounted[holder]
        is_there = around in ("write", "read", "overlay") and holder not in self._homes
        if path in self._mounted and (path, access) != (Path("/dev"), "write"):
            return
        if access == "home" and self._nested:  # the parent's private home is all that there is
            self.mount("read", path)
        elif access in ("home", "layered") and self._can_overlay:
            self._overlay(rule)
        elif access in ("home", "private"):
            self.mount("temporary", path)
        elif self._is_pin(rule):
            self._pin_copy(path, holder)
        elif access in ("copied", "filtered"):
            self._copy(rule, around, is_there)
        elif access == "absent" and rule.shown:
            self.mount("empty", path)
        elif rule.link_to and not is_there:
            if holder in self._homes:
                self.links[path] = rule.link_to
            else:
                self.mount("link", path, rule.link_to)
        elif access in ("write", "read", "layered"):
            kind: Kind = "write" if access == "write" else "read"
            if around != kind or rule.source:
                # A nested seat finds it in its parent's view, already in its place.
                self.mount(kind, path, None if self._nested else rule.source)
                self._anchor(path, holder)
        elif is_there and (around == "write" or access != "pinned" or rule.source):
            self._close_or_pin(rule, holder)
        # Each mount has its place in the settings, so that nothing of a seat's in the layer can be in its way.
        needs_place = holder in self._homes and self._mounted.get(path, "link") != "link"
        if needs_place and (found := self._world.kind(path)) != "absent":
            (self.places if found == "directory" else self.file_places).add(path)

    def mount(self, kind: "Kind", path: Path, source: str | None = None) -> None:
        self.mounts.append({"kind": kind, "path": str(path), "source": source or str(path)})
        self._mounted[path] = kind

    def _overlay(self, rule: Rule) -> None:
        is_home, is_kept = rule.access == "home", not rule.is_throwaway and self._keeps_writes()
        self.mount("overlay", rule.path)
        if rule.absent:
            self.placeholders.append({"operation": "anchor", "path": str(rule.path), "absent": rule.absent})
        self.overlays.append(
            {
                "path": str(rule.path),
                "shows_real": not is_home,
                "shows_layer": not rule.is_throwaway,
                "holds_programs": rule.holds_programs,
                "is_kept": is_kept,
                "databases": list(rule.databases),
            }
        )
        if is_home:
            self._homes.add(rule.path)
            self.places.add(rule.path)

    def _keeps_writes(self) -> bool:
        return self._reach.always_keeps_writes or self._reach.rule_for(self._reach.workspace).access == "write"

    def _copy(self, rule: Rule, around: "Kind", is_there: bool) -> None:
        if self._nested:
            return
        if around == "overlay":
            self.copied.add(rule.path)
        elif not is_there or rule.access == "filtered":
            self.copied.add(rule.path)
            self.mount("read", rule.path)

    def _is_pin(self, rule: Rule) -> bool:
        """A copy inside a real directory is one, so that the keeper puts it back when the user saves the file."""
        if rule.access != "filtered":
            return False
        around = (self._reach.rules[up].access for up in ancestors(rule.path) if up in self._reach.rules)
        return next((access for access in around if access != "pinned"), None) in ("write", "read")

    def _pin_copy(self, path: Path, holder: Path) -> None:
        self._anchor(path, holder)
        self._protect("pin", path)
        if not self._nested:  # there the parent's copy is in its place
            self.copied.add(path)

    def _close_or_pin(self, rule: Rule, holder: Path) -> None:
        path, in_writable = rule.path, self._mounted[holder] == "write"
        if self._nested and rule.source:  # it is in its place in the parent's view
            return
        self._anchor(path, holder)
        if path in self._opened_beneath and self._world.kind(path) == "directory":
            self.mount("empty" if rule.access in NOT_THERE else "read", path)
        elif rule.access in NOT_THERE:
            # An empty file suits a tool's settings, but in a workspace git would commit the emptiness.
            self._protect("close" if in_writable else "hide", path, rule.absent)
        else:
            operation: Operation = "copy" if rule.source and rule.own_copy and in_writable else "pin"
            self._protect(operation, path, rule.absent)
            if rule.source:
                self.protections[operation, str(path)]["source"] = rule.source

    def _anchor(self, path: Path, holder: Path) -> None:
        """A mount moves with a renamed parent, so each parent in a writable tree becomes a mount too."""
        if self._mounted[holder] == "write":
            above = ancestors(path)
            for up in reversed(above[: above.index(holder)]):
                self._protect("anchor", up)

    def _protect(self, operation: "Operation", path: Path, absent: str | bytes | None = None) -> None:
        self.protections[operation, str(path)] = {"operation": operation, "path": str(path), "absent": absent}
