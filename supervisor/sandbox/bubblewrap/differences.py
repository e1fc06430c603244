"""Which parts of a running seat's view have to be built anew, when its reach changes."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.sandbox.grants import GRANTED_LINKS
from policies.sandbox.reach import Reach, ancestors

if TYPE_CHECKING:
    from supervisor.base.plans import Protection, Spec
    from supervisor.sandbox.bubblewrap.showing import Part
    from supervisor.sandbox.bubblewrap.tree import Kind, Mount

_WITH_WORK_IN_THEM = ("write", "layered", "home", "private")
# These hold what the seat has written, so they are made once.
_ONLY_AT_LAUNCH = ("overlay", "temporary")
_KINDS: "dict[str, Kind]" = {"write": "write", "read": "read", "pinned": "read"}


class View(NamedTuple):
    reach: Reach
    spec: "Spec"

    @property
    def mounts(self) -> "dict[Path, Mount]":
        return {Path(each["path"]): each for each in self.spec["details"]["mounts"] if each["kind"] != "link"}

    def access(self, path: Path) -> str:
        return self.reach.rule_for(path).access


def tops_that_differ(old: View, new: View, emptied: Collection[str]) -> list[Path]:
    """The fewest paths that have every change at or beneath them. A pin or a hide that is only added needs none."""
    before, after = ({(path, each["kind"]) for path, each in view.mounts.items()} for view in (old, new))
    changed = {path for path, _ in before ^ after}
    lifted = {each["path"] for each in old.spec["protections"] if each["operation"] != "anchor"}
    changed.update(
        map(Path, lifted - {each["path"] for each in new.spec["protections"] if each["operation"] != "anchor"})
    )
    # An empty directory is read-only, so it is made again with a place for the new mount.
    holders = {path: each["kind"] for path, each in old.mounts.items()} | dict.fromkeys(map(Path, emptied), "empty")
    for path in list(changed):
        holder = next((up for up in ancestors(path) if up in holders), None)
        if holder and holders[holder] == "empty":
            changed.add(holder)
    return sorted(path for path in changed if changed.isdisjoint(ancestors(path)))


def added_protections(old: "Spec", new: "Spec") -> "list[Protection]":
    """A copy of a git config is made only at a launch, so a later one is a plain pin."""
    known = {(each["operation"], each["path"]) for each in old["protections"]}
    added = (each for each in new["protections"] if (each["operation"], each["path"]) not in known)
    return [{**each, "operation": "pin"} if each["operation"] == "copy" else each for each in added]


def to_restore(first: "Spec", now: "Spec") -> "list[Protection]":
    """The keeper knows a copy of a git config by its place in the list, so one that is lifted leaves a filler."""
    filler: Protection = {"operation": "anchor", "path": "/", "absent": None}
    held = {(each["operation"], each["path"]) for each in now["protections"]}
    kept = [each if (each["operation"], each["path"]) in held else filler for each in first["protections"]]
    return [*kept, *added_protections(first, now)]


def new_links(old: View, new: View) -> dict[str, str]:
    """The target of each link that is to be there now. An empty one means that it goes."""
    links = {str(path): rule.link_to for path, rule in new.reach.rules.items() if rule != old.reach.rules.get(path)}
    planned = {each["path"]: each["source"] for each in new.spec["details"]["mounts"] if each["kind"] == "link"}
    granted = {path: planned.get(path, "") for path in GRANTED_LINKS}
    return {path: target for path, target in links.items() if target} | granted


def part_at(top: Path, old: View, new: View) -> "Part":
    def is_inside(path: Path) -> bool:
        return top in ancestors(path)

    altered = {path for path in {*old.reach.rules, *new.reach.rules} if old.access(path) != new.access(path)}
    disturbed = altered.union(*map(ancestors, altered))
    same = {
        path
        for path, rule in new.reach.rules.items()
        if is_inside(path) and rule.access in _WITH_WORK_IN_THEM and path not in disturbed
    }
    kept = sorted(path for path in same if same.isdisjoint(ancestors(path)))
    mounts = [_possible(each) for path, each in new.mounts.items() if path == top or is_inside(path)]
    if top not in new.mounts:
        mount: Mount = {"kind": _KINDS.get(new.access(top), "empty"), "path": str(top), "source": str(top)}
        if new.access(top) in ("copied", "filtered"):
            mount |= {"kind": "read", "source": f"{new.spec['details']['settings']}{top}"}
        mounts.insert(0, mount)
    mounts += [
        each for each in new.spec["details"]["mounts"] if each["kind"] == "link" and is_inside(Path(each["path"]))
    ]
    writable = [*old.mounts, *(Path(each["path"]) for each in old.spec["protections"] if each["operation"] == "anchor")]
    return {
        "top": str(top),
        "mounts": mounts,
        "protections": [each for each in new.spec["protections"] if Path(each["path"]).is_relative_to(top)],
        "kept": list(map(str, kept)),
        "frozen": [
            str(path)
            for path in writable
            if path.is_relative_to(top) and old.access(path) == "write" != new.access(path)
        ],
    }


def _possible(mount: "Mount") -> "Mount":
    return {**mount, "kind": "empty"} if mount["kind"] in _ONLY_AT_LAUNCH else mount
