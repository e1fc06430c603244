"""Which parts of a running seat's view have to be built anew, when its reach changes."""

import os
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
_ONLY_AT_LAUNCH = ("overlay", "temporary")
_KINDS: "dict[str, Kind]" = {"write": "write", "read": "read", "pinned": "read", "layered": "read", "copied": "read"}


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
    known = {(each["operation"], each["path"]) for each in old["protections"]}
    return [each for each in new["protections"] if (each["operation"], each["path"]) not in known]


def new_links(old: View, new: View) -> dict[str, str]:
    """The target of each link that is to be there now. An empty one means that it goes."""
    links = {str(path): rule.link_to for path, rule in new.reach.rules.items() if rule != old.reach.rules.get(path)}
    planned = {each["path"]: each["source"] for each in new.spec["details"]["mounts"] if each["kind"] == "link"}
    granted = {path: planned.get(path, "") for path in GRANTED_LINKS}
    return {path: target for path, target in links.items() if target} | granted


def part_at(top: Path, old: View, new: View) -> "Part":
    altered = {path for path in {*old.reach.rules, *new.reach.rules} if old.access(path) != new.access(path)}
    disturbed = altered.union(*map(ancestors, altered))
    same = {
        path
        for path, rule in new.reach.rules.items()
        if top in ancestors(path) and rule.access in _WITH_WORK_IN_THEM and path not in disturbed
    }
    kept = sorted(path for path in same if same.isdisjoint(ancestors(path)))
    writable = [*old.mounts, *(Path(each["path"]) for each in old.spec["protections"] if each["operation"] == "anchor")]
    return {
        "top": str(top),
        "mounts": _mounts_from(top, new),
        "protections": [each for each in new.spec["protections"] if Path(each["path"]).is_relative_to(top)],
        "kept": list(map(str, kept)),
        "frozen": [
            str(path)
            for path in writable
            if path.is_relative_to(top) and old.access(path) == "write" != new.access(path)
        ],
    }


def _mounts_from(top: Path, view: View) -> "list[Mount]":
    """Overlays are made only at a launch. So what one showed is read-only, with a mount for each setting and link."""
    details, found = view.spec["details"], dict[Path, "Mount"]()
    rules = {top: view.reach.rule_for(top)} | {
        path: rule for path, rule in view.reach.rules.items() if top in ancestors(path)
    }
    planned = {Path(each["path"]): each for each in details["mounts"] if each["kind"] not in _ONLY_AT_LAUNCH}
    only_at_launch = view.mounts.keys() - planned.keys()
    for path, rule in rules.items():
        if path in planned:
            found[path] = planned[path]
        elif rule.access in ("copied", "filtered") and os.path.exists(copy := f"{details['settings']}{path}"):
            found[path] = {"kind": "read", "path": str(path), "source": copy}
        elif rule.link_to and path != top:
            found[path] = {"kind": "link", "path": str(path), "source": rule.link_to}
        elif path == top or path in only_at_launch:
            found[path] = {"kind": _KINDS.get(rule.access, "empty"), "path": str(path), "source": str(path)}
    return [found[path] for path in sorted(found)]
