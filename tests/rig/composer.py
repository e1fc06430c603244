"""Composing in the test's own process, on a throwaway machine."""

import marshal
import os
import shutil

from policies.roles.composition import Composition, Skill, Source
from supervisor.roles.bundles import build_bundle
from supervisor.roles.roster import current_roster
from supervisor.storage.recorder import Recorder
from tests.rig.machine import FIXTURES


def world_of(machine, **env):
    return Recorder(machine.environment(env), machine.project)


def paths_in(proof):
    """Every path that a warm launch looks at."""
    stamped = [os.fsdecode(folder + name) for folder, names, _, _ in proof["folders"] for name in names.split(b"\0")]
    return [
        *stamped,
        *dict(proof["facts"]),
        *(path for each in marshal.loads(proof["beneath_missing"]).values() for path, _ in each),
    ]


def crew(machine, shape="flat"):
    """Make a copy of a fixture package the machine's person source."""
    machine.write("~/.agent-compose/agent-compose.yaml", "person_source: ~/crew\n")
    return shutil.copytree(FIXTURES / "person-packages" / shape, machine.home / "crew")


def source_at(directory, root=None, **fields):
    skills = tuple(Skill(path.name, path) for path in sorted(directory.iterdir()))
    return Source(directory.name, root or directory, skills, **fields)


def compose(machine, role="engineer", world=None, **fields):
    """Build a bundle, with the skills in `~/kit` unless other sources are given."""
    world = world or world_of(machine)
    if (machine.home / "kit").exists():
        fields.setdefault("sources", (source_at(machine.home / "kit"),))
    return build_bundle(world, current_roster(world), Composition(role, **fields))


def files_in(directory, skip=(".git", ".agent-compose")):
    paths = {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}
    return {str(path): (directory / path).read_bytes() for path in paths if path.parts[0] not in skip}
