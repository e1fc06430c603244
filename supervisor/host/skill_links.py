"""The links from each harness's global skill directory to the host's skills. Only links that we made are ours."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from policies.world import World
from supervisor.host.outputs import Outputs, read_record, write_record
from supervisor.storage.atomic import replace_link

RECORD = "skill-mounts.json"

SkillLink = tuple[str, str, str]
"""A skill directory, a name in it, and the link's target."""


def linked_skills(world: World) -> set[tuple[str, str]]:
    """The directory and name of each link that convergence owns."""
    return {(destination, name) for destination, name, _ in _in_place(world, _recorded(world))}


def link_skills(outputs: Outputs, destinations: Collection[Path], skills: dict[str, Path]) -> None:
    world, disk = outputs.world, outputs.disk
    recorded = _recorded(disk)
    ours = {(destination, name): target for destination, name, target in _in_place(disk, recorded)}
    targets = {name: str(target) for name, target in skills.items()}
    wanted: dict[tuple[str, str], str] = {}
    for directory in destinations:
        destination, present = str(directory), disk.entries(directory)
        for name, target in targets.items():
            if name not in present or (destination, name) in ours:
                wanted[destination, name] = target
            else:
                outputs.report.lines.append(f"{outputs.short(directory)}/{name} is your own, so it stays")
    final = {(*key, target) for key, target in wanted.items()}
    # Claimed before they are made, so that a kill leaves no link that nobody owns.
    if final - recorded:
        _record(world, recorded := recorded | final)
    for key in sorted(ours.keys() - wanted.keys()):
        outputs.change(f"unlink {'/'.join(key)}")
        with contextlib.suppress(FileNotFoundError):  # two destinations can be one directory
            os.unlink("/".join(key))
    for (destination, name), target in wanted.items():
        path = f"{destination}/{name}"
        outputs.report.lines.append(f"{target} => {path}")
        if ours.get((destination, name)) != target or outputs.reapply:
            outputs.change(f"link {path} -> {target}")
            _link(path, target, replace=(destination, name) in ours)
    if final != recorded:
        _record(world, final)
    for directory in destinations if skills else ():
        world.links(directory, tuple(sorted(skills)))
        world.entries(directory, (".",))  # a skill of the user's that was in the way may go


def _link(path: str, target: str, replace: bool) -> None:
    if replace:
        replace_link(path, target)
    elif not os.path.lexists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


def _recorded(world: World) -> set[SkillLink]:
    links = read_record(world, RECORD).get("links")
    entries = [each for each in links if isinstance(each, dict)] if isinstance(links, list) else []
    ours = {(str(each.get("destination")), str(each.get("name")), str(each.get("target"))) for each in entries}
    return {link for link in ours if os.path.isabs(link[0]) and "\0" not in link[0] + link[1]}


def _record(world: World, ours: set[SkillLink]) -> None:
    links = [{"destination": destination, "name": name, "target": target} for destination, name, target in sorted(ours)]
    write_record(world, RECORD, {"links": links})


def _in_place(world: World, ours: set[SkillLink]) -> set[SkillLink]:
    """Those that are still as we made them."""
    names: dict[str, list[str]] = defaultdict(list)
    for destination, name, _ in sorted(ours):
        names[destination].append(name)
    present = {
        (destination, name, target)
        for destination, listed in names.items()
        for name, target in zip(listed, world.links(Path(destination), tuple(listed)), strict=True)
    }
    return {link for link in ours if link in present}
