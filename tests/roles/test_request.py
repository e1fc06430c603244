import json
import os
import shutil

import pytest

from policies.errors import BadInput
from policies.roles.composition import PersonChoice
from policies.roles.host_config import HostConfig
from supervisor.roles.request import asks_external_only, read_request, request_composition, request_person
from supervisor.roles.roster import load_roster
from supervisor.storage.recorder import Recorder
from tests.rig.machine import FIXTURES

HEAD = 'role "engineer"; delivery "compiled"\n'
KIT = 'source "kit" root="handbook"'
TEAM = 'source "team" declaration="team/source.kdl"'


@pytest.fixture
def world(machine):
    shutil.copytree(FIXTURES / "request", machine.project, dirs_exist_ok=True)
    return Recorder(machine.environment(), machine.project)


def request(world, body):
    (world.cwd / "r.kdl").write_text(f"compose {{\n{body}\n}}\n")
    return read_request(world, world.cwd / "r.kdl")


def composition(world, body, head=HEAD):
    return request_composition(world, request(world, head + body), load_roster(world, PersonChoice()))


def skill_ids(source):
    return [skill.id for skill in source.skills]


def test_the_whole_grammar(world):
    body = """model-tier "OSS"; density "full"; person-source "crew"; person-policy "external-only"
        personality-library "roster:core"; personality-library "lib"
        boundary-omit "a" "b"; identity name="Wren" pronouns="they" """

    read = request(world, HEAD + body)
    made, _ = composition(world, body)

    assert request_person(world, read, None) == PersonChoice(
        world.cwd / "crew", True, ("roster:core", world.cwd / "lib")
    )
    assert (made.delivery, made.model_tier) == ("compiled", "oss")
    assert (made.boundary_omit, made.identity_name) == (("a", "b"), "Wren")


def test_the_hosts_policy_holds_with_or_without_a_person_in_the_request(world):
    host = HostConfig(person_policy="external-only", person_source="~/crew")

    assert request_person(world, request(world, HEAD), host) == PersonChoice(world.home / "crew", True)
    assert request_person(world, request(world, HEAD + 'person-source "own"'), host).external_only


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('role "a"', "r.kdl:1: compose has no delivery"),
        ('role "a" delivery "compiled"', "has no delivery|takes one value"),
        ('role "a"; delivery "native"', "r.kdl:2: unknown delivery 'native'"),
        ('role 3; delivery "compiled"', "takes text"),
        (HEAD + 'role "b"', "r.kdl:3: role is given twice"),
        (HEAD + 'modeltier "oss"', "r.kdl:3: .* .did you mean 'model-tier'"),
        (HEAD + 'density "lean"', "unknown density"),
        (HEAD + 'person-policy "external-only"', "needs a person-source"),
        (HEAD + 'personality-library "x"', "needs a person-source"),
        (HEAD + 'source "a"', "exactly one"),
        (HEAD + 'source "a" root="a" declaration="b"', "exactly one"),
        (HEAD + 'source "a" root="a" required="no"', "required=#true"),
        (HEAD + 'source "a" root="a" requried=#true', "did you mean 'required'"),
        (HEAD + 'source "a" root="a"; source "a" root="b"', "'a' is given twice"),
        (HEAD + 'source "../a" root="a"', "has a slash"),
        (HEAD + 'source "a" root="x/../../a"', "not beneath"),
        (HEAD + 'person-source "/etc"', "not beneath"),
        (HEAD + "}\ncompose {", "compose is given twice"),
    ],
)
def test_a_bad_request_is_refused_with_its_place(world, body, message):
    with pytest.raises(BadInput, match=message):
        request(world, body)


@pytest.mark.parametrize(
    ("data", "asks"),
    [
        (b'compose { role "a"; delivery "compiled"; person-source "p"; person-policy "external-only"; }', True),
        (b'compose { role "a"; delivery "compiled"; } // not external-only', False),
        (b'compose { person-policy "external-only"', True),
        (b'compose { person-policy "extrnal-only"; }', True),
        ('compose { person-policy "external-only"; }'.encode("utf-16"), True),
        (b" " * (2 << 20), True),
        (b"compose {", False),
    ],
    ids=range(7),
)
def test_a_broken_request_that_may_be_external_only_counts_as_such(machine, world, data, asks):
    assert asks_external_only(world, machine.write("r.kdl", data)) is asks


def test_a_role_gets_ordinary_skills_and_only_its_own_composed_ones(world):
    (source,) = composition(world, KIT, 'role "Reviewer"; delivery "compiled"\n')[0].sources

    assert skill_ids(source) == ["commit-style", "release-notes", "review-security"]
    assert [each.subject for each in source.excluded] == ["skill:code-tests"]


def test_a_missing_source_warns_unless_it_is_required(world):
    (world.cwd / "submodule").mkdir()

    made, warnings = composition(world, 'source "a" root="submodule"; source "b" declaration="b.kdl"')

    assert (made.sources, len(warnings)) == ((), 2)
    with pytest.raises(BadInput, match="required source 'a' is missing"):
        composition(world, 'source "a" root="nowhere" required=#true')


def test_skills_as_people_keep_them(machine, world):
    skills = machine.path("handbook/.agents/skills")
    (skills / "linked").symlink_to(machine.skill("handbook/vendor", "linked"))
    machine.write(skills / "lower/skill.md", "Do it.")
    machine.write(skills / "empty/notes.txt", "")
    machine.write(skills / "README.md", "")

    made, warnings = composition(world, KIT)

    assert skill_ids(made.sources[0]) == ["commit-style", "linked", "lower", "release-notes", "code-tests"]
    assert warnings == (f"{skills}/empty has no SKILL.md, so it is left out",)


@pytest.mark.parametrize(
    ("body", "moved"),
    [
        (KIT, "handbook"),
        (KIT, "handbook/.agents"),
        (KIT, "handbook/.agents/roles.kdl"),
        (KIT, "handbook/.agents/skills/commit-style"),
        (KIT, "handbook/.agents/composed/code-tests"),
        (TEAM, "team/source.kdl"),
        (TEAM, "team/conventions.md"),
        (TEAM, "team/skills"),
    ],
)
def test_no_link_leads_out_of_a_root(machine, world, body, moved):
    machine.path(moved).symlink_to(machine.path(moved).rename(machine.root / "outside"))

    with pytest.raises(BadInput, match=r"leads out|is a link"):
        composition(world, body)


@pytest.mark.parametrize(
    ("body", "path", "text", "message"),
    [
        (KIT, "handbook/.agents/composed/code-tests/deep/SKILL.md", "", "may not hold a SKILL.md"),
        (KIT, "handbook/.agents/composed/commit-style/COMPOSED.md", "", "id of an ordinary skill"),
        (KIT, "handbook/.agents/roles.kdl", None, "needs .*roles.kdl"),
        (KIT, "handbook/.agents/roles.kdl", 'roles { role engineer { composed-skill "x"; }; }', "matches no skill"),
        ('source "a" root="team"', "team/x", "", "has no .*SKILL.md"),
        (TEAM, "team/source.kdl", 'source "other"', "is called 'other'"),
        (TEAM, "team/source.kdl", 'source "team" { skill "a" path="../handbook"; }', "not beneath"),
        (TEAM, "team/conventions.md", None, "source.kdl:2: instruction 'conventions'"),
        (TEAM, "team/skills/on-call/SKILL.md", None, "source.kdl:3: skill 'on-call'"),
    ],
)
def test_a_malformed_source_fails(machine, world, body, path, text, message):
    machine.path(path).unlink() if text is None else machine.write(path, text)

    with pytest.raises(BadInput, match=message):
        composition(world, body)


def fields(done):
    return dict(line.split(": ", 1) for line in done.stdout.splitlines() if line.startswith(("path:", "sources:")))


@pytest.mark.usefixtures("world")
def test_compose_builds_a_bundle_and_reuses_it_for_the_same_request_saved_on_windows(machine):
    first = machine.acompose("compose", "agent.kdl", "--out", "out")
    machine.write("agent.kdl", "\ufeff" + machine.read("agent.kdl").replace("\n", "\r\n"))
    again = machine.acompose("agent.kdl", "--out", "out", "--explain")

    bundle = machine.path(fields(first)["path"])
    assert f"bundle {bundle.name} (new)" in first.stdout
    assert f"bundle {bundle.name} (reused)" in again.stdout
    assert (bundle.parent.name, fields(first)["sources"]) == ("out", "roster:core, handbook, team")
    assert "Store times in UTC" in (bundle / "content/instructions.md").read_text()
    assert os.listdir(bundle / "content/skills/handbook/code-tests") == ["SKILL.md"]
    assert "excluded  skill:review-security" in again.stdout
    assert json.loads((bundle / "manifest.json").read_text())["role"] == "engineer"


@pytest.mark.parametrize(
    "words",
    [
        "agent.kdl --layout claude",
        "agent.kdl --target .",
        "agent.kdl -- true",
        "agent.kdl --reapply",
        "agent.kdl --verbose",
        "--explain",
        "a.kdl b.kdl",
    ],
)
def test_usage_errors(machine, words):
    done = machine.acompose("compose", *words.split(), status=2)

    assert len(done.stderr.splitlines()) == 1


def test_a_personality_library_may_lie_outside_the_requests_directory_but_not_be_absolute(world):
    body = HEAD + 'person-source "crew"; personality-library "{}"'
    (world.cwd / "crew").mkdir(exist_ok=True)
    (world.cwd / "crew/person.yaml").write_text("person: crew\nroles: [{role: a, purpose: A., personalities: [dry]}]")
    (world.cwd.parent / "shared").mkdir()
    (world.cwd.parent / "shared/library.yaml").write_text("library: shared\npersonalities: [{personality: dry}]")

    roster = load_roster(world, request_person(world, request(world, body.format("../shared")), None))

    assert "dry" in roster.personalities
    with pytest.raises(BadInput, match="not relative"):
        request(world, body.format("/shared"))
