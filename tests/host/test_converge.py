import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor.base.proof import still_true
from tests.rig import claude, codex

CLAUDE = "~/.claude/CLAUDE.md"
CONTEXT = "~/projects/acme/context"


@pytest.fixture(autouse=True)
def provider(machine, host):
    machine.skill(f"{CONTEXT}/.agents/skills", "lint")
    machine.run("git", "init", "--quiet", cwd=machine.path(CONTEXT))
    host.configure(operating_context=["acme/context"])


def test_with_no_host_config_nothing_changes(machine):
    shutil.rmtree(machine.state)
    before = set(machine.home.rglob("*"))

    for words in (["compose"], ["cascade", "--check"]):
        assert "no host config" in machine.acompose(*words).stdout

    assert set(machine.home.rglob("*")) == before


def test_a_second_run_rewrites_nothing_unless_told_to(machine, host):
    machine.acompose("compose")
    before = host.snapshot()

    assert f"~/.agent-compose/COMPOSED.md => {CLAUDE}" in machine.acompose("compose", "--verbose").stdout
    assert host.snapshot() == before

    machine.acompose("compose", "--reapply")

    remade = {path.name for path, stamp in host.snapshot().items() if stamp != before[path]}
    assert remade >= {"COMPOSED.md", "CLAUDE.md", "lint"}


def test_check_finds_drift_and_missing_sources_and_writes_nothing(machine, host):
    before = host.snapshot()
    assert f"would link {CLAUDE}" in machine.acompose("cascade", "--dry-run").stdout
    assert "drift" in machine.acompose("cascade", "--check", status=1).stderr
    assert host.snapshot() == before

    machine.acompose("cascade")
    machine.acompose("cascade", "--check")
    assert not machine.path("~/.claude/skills").exists()

    host.configure(operating_context=["acme/context"], sources=["~/rules/base.md", "~/gone.md"])
    assert "gone.md is missing" in machine.acompose("cascade", "--check", status=1).stderr


CHANGES = {
    "source": lambda machine: machine.write("~/rules/base.md", "other"),
    "override": lambda machine: machine.write("~/rules/AGENTS.claude.md", "## New"),
    "root": lambda machine: machine.write("~/.agent-compose/sources/new/AGENTS.COMPOSE.md", "new"),
    "skill": lambda machine: machine.skill(f"{CONTEXT}/.agents/skills", "new"),
    "graph": lambda machine: machine.write(f"{CONTEXT}/.agents/roles.kdl", "roles"),
    "commit": lambda machine: machine.run("git", "commit", "--allow-empty", "-mx", cwd=machine.path(CONTEXT)),
    "load point": lambda machine: machine.path(CLAUDE).unlink(),
    "output": lambda machine: machine.write(CLAUDE, "edited"),
    "mount": lambda machine: machine.path("~/.claude/skills/lint").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_first_runs_proof_holds_until_an_input_or_output_changes(machine, host, change):
    world = host.world()
    host.converge(world)
    proof = world.seal()
    machine.write("~/.claude/history.jsonl", "{}")
    assert still_true(proof, machine.environment())

    CHANGES[change](machine)

    assert not still_true(proof, machine.environment())
    assert host.converge().changes


def test_simultaneous_runs_move_the_users_file_once(machine):
    machine.write(CLAUDE, "MINE")

    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: machine.acompose("compose"), range(6)))

    assert sum("no changes" in run.stdout for run in runs) == 5
    assert sorted(os.listdir(machine.path("~/.claude"))) == ["CLAUDE.md", "CLAUDE.md.bak", "settings.json", "skills"]
    assert machine.read(CLAUDE).count("MINE") == 1


def test_a_run_that_stops_at_any_write_loses_nothing(machine, host, monkeypatch):
    """Each attempt is allowed a few writes, on what the last one left behind."""
    machine.write(CLAUDE, "MINE")
    host.configure(operating_context=["acme/context"], load_points={"codex": None}, skill_load_points={"codex": None})
    allowance = iter(())

    def stopping(write):
        def limited(*args, **options):
            if next(allowance, None) is None:
                raise KeyboardInterrupt
            return write(*args, **options)

        return limited

    for name in ("replace", "link", "symlink"):
        monkeypatch.setattr(os, name, stopping(getattr(os, name)))
    for attempt in range(100):
        allowance = iter(range(1 + attempt % 3))
        try:
            host.converge()
            break
        except KeyboardInterrupt:
            assert machine.read(CLAUDE).count("MINE") == 1
    monkeypatch.undo()

    assert 10 < attempt < 99
    host.configure(sources=None)
    host.converge()
    left = [path.name for path in machine.path("~/.claude").rglob("*") if not path.name.startswith(".stage-")]
    assert (sorted(left), machine.read(CLAUDE)) == (["CLAUDE.md", "settings.json", "skills"], "MINE")


def test_a_killed_run_loses_nothing_and_the_next_one_finishes(machine):
    chance = random.Random(0)
    machine.write(CLAUDE, "MINE")
    for version in range(6):
        names = {f"s{version}-{number}" for number in range(100)}
        shutil.rmtree(machine.path(f"{CONTEXT}/.agents/skills"))
        for name in names:
            machine.skill(f"{CONTEXT}/.agents/skills", name)
        machine.write("~/rules/base.md", f"RULE-{version}")
        before = machine.state.stat().st_mtime_ns
        with subprocess.Popen([machine.bin / "acompose", "compose"], env=machine.env, cwd=machine.project) as run:
            while run.poll() is None and machine.state.stat().st_mtime_ns == before:
                time.sleep(0.001)
            time.sleep(chance.random() / 50)
            run.kill()
        assert machine.read(CLAUDE).count("MINE") == 1

        machine.acompose("compose")

        assert re.findall(r"MINE|RULE-\d", machine.read(CLAUDE)) == ["MINE", f"RULE-{version}"]
        assert {path.name for path in machine.path("~/.claude/skills").glob("s[0-9]*")} == names


def test_a_full_disk_keeps_the_users_file_then_the_old_cascade(machine):
    script = f"""set -e
        mkdir disk; mount -t tmpfs -o size=1m small disk
        cp -a ~/.agent-compose ~/rules ~/projects disk; HOME=$PWD/disk
        mkdir ~/.claude; echo MINE > {CLAUDE}
        for rule in FIRST-RULE SECOND-RULE; do
            echo $rule > ~/rules/base.md
            cat /dev/zero > ~/filler || true
            acompose compose -- echo ran || echo aborted $(grep -E 'MINE|-RULE' {CLAUDE})
            rm ~/filler
            echo $(acompose compose -- grep -E 'MINE|-RULE' {CLAUDE})
        done"""

    done = machine.run("unshare", "--map-root-user", "--mount", "sh", "-c", script)

    assert done.stdout.splitlines() == [
        "aborted MINE",
        "MINE FIRST-RULE",
        "aborted MINE FIRST-RULE",
        "MINE SECOND-RULE",
    ]
    assert "refused the launch" in done.stderr


def test_a_warm_launch_notices_a_removed_load_point(machine):
    for _ in range(2):
        machine.acompose("compose", "--", "true")
    assert machine.audit("launch")[-1]["warm"]

    machine.path(CLAUDE).unlink()

    assert "BASE-RULE" in machine.acompose("compose", "--", "cat", machine.path(CLAUDE)).stdout


def test_a_seat_gets_the_cascade_and_none_of_the_linked_skills_of_other_roles(machine):
    machine.write("~/.agents/AGENTS.md", "MY-OWN-RULE")

    seen = machine.acompose(
        "engineer",
        "shell",
        "-c",
        "cat $AGENT_COMPOSE_SESSION_HOME/.agents/AGENTS.md; ls $AGENT_COMPOSE_SESSION_HOME/.agents/skills",
    ).stdout

    assert [word for word in ("MY-OWN-RULE", "BASE-RULE", "lint", "role-engineer") if word not in seen] == []
    assert machine.path("~/.agents/skills/role-writer").exists()
    assert "role-writer" not in seen


@pytest.mark.harness
@pytest.mark.parametrize(("name", "rig", "own"), [("claude", claude, CLAUDE), ("codex", codex, "~/.codex/AGENTS.md")])
def test_the_bare_harness_loads_the_users_text_the_cascade_and_the_skills(
    machine, host, model, install, name, rig, own
):
    install(name)
    machine.write(f"{CONTEXT}/AGENTS.md", "BASE-RULE")
    host.configure(sources=None, operating_context=["acme/context"])
    rig.configure(machine, model)
    machine.write(own, "MY-OWN-RULE")
    machine.skill(f"{CONTEXT}/.agents/skills", "mounted-marker")

    machine.acompose("compose", "--", name, *rig.headless("hello"))

    heard = model.heard()
    assert [word for word in ("MY-OWN-RULE", "BASE-RULE", "mounted-marker") if word not in heard] == []


@pytest.mark.harness
@pytest.mark.parametrize(
    ("launch", "own"),
    [(("compose", "--"), CLAUDE), (("engineer",), CLAUDE), (("engineer",), "~/my dotfiles/claude.md")],
)
def test_claude_still_follows_relative_imports(machine, model, install, launch, own):
    install("claude")
    claude.configure(machine, model)
    machine.inventory()
    written = machine.write(own, f"@notes.md\nAsk @{'x' * 300}.")
    if own != CLAUDE:
        machine.path(CLAUDE).symlink_to(written)
    written.with_name("notes.md").write_text("MY-NOTES")
    machine.write("~/rules/base.md", "See @more/style.md for style.")
    machine.write("~/rules/more/style.md", "TEAM-STYLE")

    machine.acompose(*launch, "claude", *claude.headless("hello"))

    assert re.findall("MY-NOTES|TEAM-STYLE", model.heard())[:2] == ["MY-NOTES", "TEAM-STYLE"]


def test_a_source_in_a_checkout_opens_only_that_checkouts_files_to_a_seat(machine, host):
    machine.inventory()
    machine.write("~/diary.md", "DIARY")
    machine.write(f"{CONTEXT}/style.md", "STYLE")
    source = machine.write(f"{CONTEXT}/AGENTS.COMPOSE.md", "See @style.md and @~/diary.md")
    host.configure(sources=[str(source)])
    machine.write(machine.bin / "claude", f"#!/bin/sh\ncat {CONTEXT}/style.md ~/diary.md\n", 0o755)

    done = machine.acompose("engineer", "claude", status=1)

    assert done.stdout == "STYLE"
