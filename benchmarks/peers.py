"""The npm tools that also write skills for a harness, on the same hundred skills. They have no warm path."""

import shutil

from benchmarks.bench import Row
from benchmarks.launch import editor, provided
from tests.rig.provider import SKILLS, refresh

PEERS = {
    "ruler": (".ruler", "apply --agents claude --skills"),
    "rulesync": (".rulesync", "generate --targets claudecode --features rules,skills"),
}


def rows(bench):
    ours = provided(bench, 100)
    for name, (folder, arguments) in PEERS.items():
        machine = bench.machine()
        shutil.copytree(ours.path(SKILLS), machine.path(f"{folder}/skills"))
        machine.write(".ruler/AGENTS.md", "Work with care.\n")
        machine.write(".rulesync/rules/kit.md", "---\nroot: true\n---\nWork with care.\n")
        theirs = bench.peer(machine, name, *arguments.split())
        wrote_skills = machine.path(".claude/skills/skill-99/SKILL.md").exists
        for title, before in (("refresh", None), ("refresh after an edit", editor(ours))):
            command = bench.acompose(ours, *refresh(ours, "claude"), before=before)
            yield Row(title, command, theirs, name, rounds=9, check=wrote_skills)
