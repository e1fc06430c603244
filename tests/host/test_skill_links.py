import json
import shutil
from pathlib import Path

import pytest

from policies.errors import BadInput
from supervisor.host.skill_links import linked_skills

SKILLS = "~/projects/acme/context/.agents/skills"
MOUNTS = "~/.claude/skills"


@pytest.fixture(autouse=True)
def provider(machine, host):
    for name in ("lint", "deploy", "notes"):
        machine.skill(SKILLS, name)
    host.configure(operating_context=["acme/context"])


def catalogues(machine, **sources):
    entries = [
        {"source": source, "path": str(machine.skill(f"~/cache/{name}", "lab", body=name).parent), "commit": "0" * 40}
        for name, source in sources.items()
    ]
    manifest = {"format": "aos.catalogues.v1", "forge": "https://one.example", "catalogues": entries}
    machine.write("~/.config/aos/catalogues.json", manifest)


def test_only_our_own_links_are_made_and_removed(machine, host):
    own = machine.skill(MOUNTS, "deploy", "MINE")
    host.converge()
    lint, notes = machine.path(f"{MOUNTS}/lint"), machine.path(f"{MOUNTS}/notes")
    link = {"destination": str(lint.parent), "name": "lint", "target": str(machine.path(f"{SKILLS}/lint"))}
    assert link in json.loads(machine.read("~/.agent-compose/skill-mounts.json"))["links"]
    assert str(lint.readlink()) == link["target"]
    notes.unlink()
    notes.symlink_to(own)
    assert {lint, notes, own} & {Path(*mount) for mount in linked_skills(host.world())} == {lint}

    shutil.rmtree(machine.path(SKILLS))
    host.converge()

    assert (lint.is_symlink(), notes.readlink()) == (False, own)
    assert "MINE" in (own / "SKILL.md").read_text()


def test_selectors_bound_what_is_linked_and_composed_skills_never_are(machine, host):
    roles = """repositories { repository gear path="acme/gear" { skill "cam-*"; }; }
        roles { role writer { use-repository gear; composed-skill "private"; }; }"""
    machine.write("~/projects/acme/context/.agents/roles.kdl", roles)
    machine.write("~/projects/acme/context/.agents/composed/private/COMPOSED.md", "x")
    for name in ("cam-a", "other"):
        machine.skill("~/projects/acme/gear/.agents/skills", name)
    machine.path(f"{SKILLS}/escape").symlink_to(machine.skill("~/elsewhere", "escape"))

    (warning,) = host.converge().warnings

    linked = {path.name for path in machine.path("~/.agents/skills").iterdir()}
    assert linked & {"cam-a", "other", "private", "escape", "role-writer"} == {"cam-a", "role-writer"}
    assert "'escape' is not linked" in warning


def test_two_skill_directories_may_be_one(machine, host):
    machine.path("~/.agents/skills").mkdir(parents=True)
    machine.path(MOUNTS).symlink_to("../.agents/skills")
    host.converge()
    assert host.converge().changes == []

    shutil.rmtree(machine.path(f"{SKILLS}/lint"))
    host.converge()

    assert not machine.path(f"{MOUNTS}/lint").is_symlink()


def test_nothing_is_linked_into_a_providers_checkout(machine, host):
    machine.path(MOUNTS).symlink_to(machine.path(SKILLS))

    host.converge()

    assert sorted(path.name for path in machine.path(SKILLS).iterdir()) == ["deploy", "lint", "notes"]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("two.example/labs/kit/lab", None),
        ("acme/context/lint", None),
        ("labs/kit/lab", "is on one.example and two.example"),
        ("three.example/labs/kit/lab", "is in no checkout or catalogue"),
        ("acme/context/lnt", "did you mean 'acme/context/lint'"),
    ],
)
def test_a_requested_skill_must_resolve_before_anything_is_written(machine, host, address, message):
    catalogues(machine, first="labs/kit/.agents/skills@main", second="https://two.example/labs/kit/skills@main")
    host.configure(operating_context=["acme/context"], skill_requests=[address])

    if message:
        with pytest.raises(BadInput, match=message):
            host.converge()
        assert [path.name for path in machine.path("~/.claude").iterdir()] == ["settings.json"]
    else:
        assert ["differs" in warning for warning in host.converge().warnings] == [True]
        assert machine.path(f"{MOUNTS}/lab").readlink() == machine.path("~/cache/first/lab")
