import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from policies.errors import BadInput, Failure
from policies.roles.composition import digest_of
from policies.roles.layouts import Layout, LoadPoints
from supervisor.base.locks import Lock
from supervisor.base.proof import still_true
from supervisor.roles.layout_table import layout_named
from supervisor.roles.projection import last_known_good, project
from supervisor.roles.projection_records import bundles_in_use, projected_bundle
from tests.rig.composer import compose, files_in, source_at, world_of

POINTS = LoadPoints("CLAUDE.md", ".claude/skills")
PLAIN = Layout("claude", POINTS, LoadPoints(".claude/CLAUDE.md", ".claude/skills"))
RICH = PLAIN._replace(repo=POINTS._replace(additions=(".claude/rules/role.md",), displaces=("AGENTS.md",)))
OTHER = Layout("codex", LoadPoints("AGENTS.md", ".agents/skills"), PLAIN.home)
SIDECAR = ".agent-compose/projection.json"


def place(machine, role="engineer", layout=PLAIN, scope="repo", target=None, request=None, **fields):
    bundle = compose(machine, role, **fields)
    project(world_of(machine), bundle, layout, scope, target or machine.project, request)
    return bundle


def test_a_new_role_replaces_the_last_and_leaves_the_projects_own_files(machine):
    machine.skill(".claude/skills", "own")
    first = place(machine, "engineer")
    bundle = compose(machine, "writer")

    count = project(world_of(machine), bundle._replace(instructions="Extended."), PLAIN, "repo", machine.project)

    sidecar = json.loads(machine.read(SIDECAR))
    assert (sidecar["layout"], sidecar["role"], len(sidecar["files"])) == ("claude", "writer", count)
    assert files_in(machine.project).keys() == {*sidecar["files"], ".claude/skills/own/SKILL.md"}
    assert set(os.listdir(machine.path(".claude/skills"))) == {"own", *bundle.skills} != {"own", *first.skills}
    assert machine.read("CLAUDE.md") == "Extended."
    assert projected_bundle(world_of(machine), machine.project) == bundle.directory
    assert ".agent-compose" not in machine.run("git", "status", "--porcelain").stdout


def test_home_scope_and_compiled_delivery(machine):
    bundle = place(machine, scope="home", target=machine.root / "seat", delivery="compiled")

    assert files_in(machine.root / "seat") == {".claude/CLAUDE.md": bundle.instructions.encode()}


def test_nothing_unchanged_is_rewritten_and_a_change_to_an_output_is_noticed(machine):
    bundle = place(machine)
    paths = [machine.path(name) for name in (*files_in(machine.project), SIDECAR)]
    before = [(path.stat().st_ino, path.stat().st_ctime_ns) for path in paths]
    world = world_of(machine)

    project(world, bundle, PLAIN, "repo", machine.project)

    assert [(path.stat().st_ino, path.stat().st_ctime_ns) for path in paths] == before
    proof = world.seal()
    assert still_true(proof, world.env)
    machine.path(".claude/skills/role-engineer/SKILL.md").unlink()
    assert not still_true(proof, world.env)


@pytest.mark.parametrize("path", ["CLAUDE.md", ".claude/skills/role-engineer/SKILL.md", ".claude/skills"])
def test_a_foreign_file_refuses_before_any_write(machine, path):
    machine.write(path, "Mine.")

    with pytest.raises(Failure, match=f"{path}.* is not a file that agent-compose wrote"):
        place(machine)

    assert files_in(machine.project, skip=(".git",)) == {path: b"Mine."}


def test_an_addition_is_used_while_the_instruction_file_is_not_ours(machine):
    own = machine.write("CLAUDE.md", "Mine.")
    bundle, world = compose(machine), world_of(machine)

    project(world, bundle, RICH, "repo", machine.project)

    assert (own.read_text(), machine.read(".claude/rules/role.md")) == ("Mine.", bundle.instructions)
    proof = world.seal()
    own.unlink()
    assert not still_true(proof, world.env)
    place(machine, layout=RICH)
    assert own.read_text() == bundle.instructions
    assert not machine.path(".claude/rules").exists()


def test_instructions_that_ours_would_displace_are_carried_along(machine):
    place(machine, "writer", OTHER)
    assert place(machine, layout=RICH).instructions == machine.read("CLAUDE.md")

    machine.write("AGENTS.md", "Use tabs.")
    place(machine, layout=RICH)
    assert machine.read("CLAUDE.md").count("Use tabs.") == 1

    machine.path("AGENTS.md").unlink()
    machine.path("AGENTS.md").symlink_to(machine.write("~/private", "SECRET"))
    place(machine, layout=RICH)
    assert "SECRET" not in machine.read("CLAUDE.md")


def test_local_edits_are_saved_aside(machine, capfd):
    place(machine, "engineer")
    machine.write("CLAUDE.md", "Edited.")
    machine.write(".claude/skills/role-engineer/SKILL.md", "Edited too.")

    bundle = place(machine, "writer")

    assert machine.read("CLAUDE.md") == bundle.instructions
    assert not machine.path(".claude/skills/role-engineer").exists()
    assert sorted(files_in(machine.path(".agent-compose/saved")).values()) == [b"Edited too.", b"Edited."]
    assert capfd.readouterr().err.count("a local edit was saved as") == 2


def test_modes_survive_and_execute_bits_follow_the_source(machine):
    source = machine.write(machine.skill("~/kit", "lint") / "run.sh", "#!/bin/sh\n", 0o755)
    script = machine.path(".claude/skills/lint/run.sh")
    place(machine)
    assert os.access(script, os.X_OK)
    machine.path("CLAUDE.md").chmod(0o660)
    script.chmod(0o600)

    place(machine, "writer")

    assert [path.stat().st_mode & 0o777 for path in (machine.path("CLAUDE.md"), script)] == [0o660, 0o700]
    source.chmod(0o644)
    place(machine, "writer")
    assert script.stat().st_mode & 0o777 == 0o600


def test_a_linked_dotfile_stays_a_link(machine):
    place(machine, "engineer")
    link = machine.path("CLAUDE.md")
    link.symlink_to(link.rename(machine.home / "dotfile"))

    bundle = place(machine, "writer")

    assert link.is_symlink()
    assert machine.read("~/dotfile") == bundle.instructions


def test_a_link_between_two_layouts_files_keeps_working(machine):
    place(machine, layout=PLAIN)
    place(machine, layout=OTHER)
    machine.path("CLAUDE.md").symlink_to("AGENTS.md")

    for role, layout in (("engineer", PLAIN), ("writer", OTHER), ("operator", PLAIN)):
        assert place(machine, role, layout).instructions == machine.read("CLAUDE.md")
        assert machine.path("CLAUDE.md").is_symlink()


@pytest.mark.parametrize("path", ["CLAUDE.md", ".claude", ".claude/skills/role-engineer", ".agent-compose"])
def test_a_link_in_place_of_our_file_is_not_written_through(machine, path):
    place(machine, "engineer")
    link, outside = machine.path(path), machine.home / "outside"
    outside.mkdir()
    link.symlink_to(link.rename(outside / "moved"))
    for name in files_in(outside):
        (outside / name).write_text("Precious.")
    before = files_in(outside)

    with pytest.raises(Failure):
        place(machine, "engineer", appendix="New.")

    assert files_in(outside) == before


def test_a_skills_directory_may_link_within_the_target_but_not_into_git(machine):
    link = machine.path(".claude/skills")
    link.parent.mkdir()
    link.symlink_to("../.git/hooks")
    with pytest.raises(Failure, match="no load point"):
        place(machine)
    link.unlink()
    link.symlink_to("../.agents/skills")

    bundle = place(machine)

    assert link.is_symlink()
    assert set(os.listdir(link)) == bundle.skills.keys()


@pytest.mark.parametrize("projected_before", [False, True])
def test_a_planted_sidecar_claims_nothing(machine, projected_before):
    bundle = place(machine) if projected_before else compose(machine)
    names = ["CLAUDE.md", "src/main.py", ".claude/skills/own/SKILL.md", "../outside", str(machine.home / "absolute")]
    paths = [machine.write(name, "Mine.") for name in names]
    sidecar = json.loads(machine.read(SIDECAR)) if projected_before else {"layout": "claude", "record": "../x"}
    digests = dict.fromkeys(names, digest_of(b"Mine."))
    machine.write(SIDECAR, {**sidecar, "bundle": str(bundle.directory), "files": [*names, 7], "digests": digests})

    place(machine, "writer", RICH)

    assert [path.read_text() for path in paths] == ["Mine."] * len(paths)


def test_a_projection_by_the_go_launcher_is_taken_over(machine):
    old = machine.state / "bundles/0123456789abcdef"
    files = {"CLAUDE.md": "Old role.", ".claude/skills/role-old/SKILL.md": "Old skill."}
    machine.write(old / "content/instructions.md", "Old role.")
    machine.write(old / "content/skills/roster%3Acore/role-old/SKILL.md", "Old skill.")
    for name, text in files.items():
        machine.write(name, text)
    machine.write(SIDECAR, {"layout": "claude", "bundle": str(old), "files": sorted(files)})

    bundle = place(machine)

    assert machine.read("CLAUDE.md") == bundle.instructions
    assert not machine.path(".claude/skills/role-old").exists()


def test_a_moved_checkout_keeps_its_projection(machine):
    project(world_of(machine), compose(machine)._replace(instructions="Extended."), PLAIN, "repo", machine.project)
    moved = machine.project.rename(machine.home / "moved")

    bundle = place(machine, "writer", target=moved)

    assert set(os.listdir(moved / ".claude/skills")) == bundle.skills.keys()
    assert bundles_in_use(world_of(machine)) == {bundle.directory}


def test_a_file_may_become_a_directory_and_back(machine):
    notes = machine.skill("~/kit", "lint") / "notes"
    for name in ("notes", "notes/a/b.md", "notes"):
        shutil.rmtree(notes) if notes.is_dir() else notes.unlink(missing_ok=True)
        machine.write(notes.parent / name, name)

        place(machine)

        assert machine.read(f".claude/skills/lint/{name}") == name


def test_a_provider_that_is_its_own_target_keeps_its_skills_and_gains_none(machine):
    own = machine.write(".agents/skills/own/SKILL.md", "---\r\ndescription: a: b\r\n---\r\nBody\r\n")
    before = own.read_bytes()

    for role in ("engineer", "writer"):
        bundle = place(machine, role, OTHER, sources=(source_at(own.parents[1], root=machine.project),))

    assert "own" in bundle.skills
    assert not machine.path(".agents/skills/role-engineer").exists()
    assert own.read_bytes() == before


def test_targets_that_would_spread_the_role_are_refused(machine):
    with pytest.raises(Failure, match="no repository and holds one"):
        place(machine, target=machine.home)
    with pytest.raises(Failure, match="inside the bundle"):
        place(machine, target=compose(machine).directory / "content")


def test_last_known_good_checks_content_layout_and_role(machine):
    def check(layout=PLAIN, role="engineer", request=None):
        return last_known_good(world_of(machine), machine.project, layout, role, request)

    with pytest.raises(Failure, match="no earlier projection"):
        check()
    bundle = place(machine, request=machine.path("a.kdl"))

    assert check() == check(role=None, request=machine.path("a.kdl")) == bundle.directory
    for arguments, message in (
        ({"layout": OTHER}, "for layout claude"),
        ({"role": "writer"}, "of role engineer"),
        ({"role": None}, "another request"),
        ({"role": None, "request": machine.path("b.kdl")}, "another request"),
    ):
        with pytest.raises(Failure, match=message):
            check(**arguments)
    machine.write("CLAUDE.md", "Edited.")
    with pytest.raises(Failure, match=r"CLAUDE\.md was changed"):
        check()
    shutil.rmtree(machine.state / "projections")
    with pytest.raises(Failure, match="cannot be checked"):
        check()


def test_a_layouts_file_replaces_the_table(machine):
    points = {"native": {"instructions": "A.md", "skills": "s"}, "compiled": {"instructions": "all/B.md"}}
    path = machine.write("~/layouts.yaml", {"mine": {"repo": points, "home": points}})
    world = world_of(machine, AGENT_COMPOSE_LAYOUTS=path)

    place(machine, layout=layout_named(world, "mine"), delivery="compiled")

    assert files_in(machine.project).keys() == {"all/B.md"}
    with pytest.raises(BadInput, match="unknown layout 'claude'"):
        layout_named(world, "claude")
    for escaping in ("/etc/x", "a/../../x"):
        points["native"]["skills"] = escaping
        machine.write(path, {"mine": {"repo": points, "home": points}})
        with pytest.raises(BadInput, match=r"mine: repo\.native\.skills: should be a relative path"):
            layout_named(world, "mine")


@pytest.fixture
def two_states(machine):
    """Two bundles that differ in every file, each with the command that projects it and the files that result."""
    states = []
    for role in ("engineer", "writer"):
        for index in range(60):
            machine.skill("~/kit", f"skill-{index}", role * (1 if index else 2000))
        bundle = place(machine, role)
        states.append((["acompose", "project", bundle.directory, "--layout", "claude"], files_in(machine.project)))
    return states


def test_a_kill_leaves_the_old_files_or_the_new(machine, two_states):
    moments = random.Random(1)
    stage = machine.path(".agent-compose/.stage-projection")
    killed = 0
    for _ in range(8):
        now = files_in(machine.project)
        argv, new = next(state for state in two_states if state[1] != now)
        shutil.rmtree(stage, ignore_errors=True)
        with subprocess.Popen(argv, env=machine.env, cwd=machine.project, start_new_session=True) as process:
            moment = stage / str(moments.choice([0, 30, 60, 60, 60]))
            while process.poll() is None and not moment.exists():
                time.sleep(0.0002)
            time.sleep(moments.random() / 100)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                killed += 1

        with Lock(machine.path(".agent-compose/lock")):
            assert files_in(machine.project) in (now, new)
        last_known_good(world_of(machine), machine.project, PLAIN, json.loads(machine.read(SIDECAR))["role"])

    machine.run(*argv)
    assert files_in(machine.project) == new
    assert killed


def test_a_write_that_fails_leaves_the_old_files(machine, two_states):
    (argv, new), (_, old) = two_states

    done = machine.run(*argv, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, 14_000)))

    assert "cannot project" in done.stderr
    assert files_in(machine.project) == old
    last_known_good(world_of(machine), machine.project, PLAIN, "writer")
    machine.run(*argv)
    assert files_in(machine.project) == new


def test_simultaneous_projections_leave_one_whole(machine, two_states):
    target = machine.root / "fresh"
    target.mkdir()

    running = [subprocess.Popen(argv, env=machine.env, cwd=target) for argv, _ in two_states * 3]

    assert [process.wait() for process in running] == [0] * 6
    assert files_in(target) in [files for _, files in two_states]
