import hashlib
import json
import shutil

import pytest
import yaml

from policies.errors import BadInput
from policies.roles.composition import PersonChoice
from policies.roles.host_config import HostConfig
from supervisor.roles.providers import RoleSources, role_sources
from supervisor.roles.repository_plan import NO_REVISION, RepositoryPlan, revision
from supervisor.roles.roster import load_roster
from supervisor.storage.recorder import Recorder
from tests.rig.git_layouts import use_git_with_reftables

HOST = HostConfig(operating_context=("acme/context",))
ROLES_PATH = "~/projects/acme/context/.agents/roles.kdl"
ROLES = """
repositories {
    repository handbook path="acme/handbook"
    repository archive path="acme/archive"
    repository gear path="acme/gear" { skill "cam-*"; }
    org labs owner="acme-labs" { skill "lab-*"; }
    global handbook
    resident-only archive
}
providers { provider extras path="acme/extras"; }
roles {
    role writer { use-repository gear { skill "cam-a"; }; use-provider extras; }
    role engineer { use-repository gear; }
    role researcher { use-org labs; }
    role not-yet { use-provider extras; }
}
"""


@pytest.fixture(autouse=True)
def checkouts(machine):
    machine.write(ROLES_PATH, ROLES)
    for repository, names in {
        "context": "base",
        "handbook": "style",
        "archive": "old",
        "gear": "cam-a cam-b x",
    }.items():
        for name in names.split():
            machine.skill(f"~/projects/acme/{repository}/.agents/skills", name)


def world_of(machine, cwd=None):
    return Recorder(machine.environment(), cwd or machine.project)


def provided(machine, role, host=HOST, cwd=None):
    world = world_of(machine, cwd)
    return role_sources(world, host, load_roster(world, PersonChoice()), role)


def skills(found):
    return {source.id: [skill.id for skill in source.skills] for source in found.sources}


def test_with_no_operating_context_there_are_no_sources(machine):
    assert provided(machine, "writer", None) == provided(machine, "writer", HostConfig()) == RoleSources()


def test_a_role_gets_the_context_the_globals_and_its_own_uses(machine):
    found = provided(machine, "writer")

    assert skills(found) == {"acme--context": ["base"], "acme--gear": ["cam-a"], "acme--handbook": ["style"]}
    assert found.repositories == ("acme/context", "acme/extras", "acme/gear", "acme/handbook")
    assert ["acme/extras" in warning for warning in found.warnings] == [True]
    assert skills(provided(machine, "engineer"))["acme--gear"] == ["cam-a", "cam-b"]


def test_a_role_that_no_graph_mentions_gets_the_context_and_the_globals(machine):
    assert skills(provided(machine, "reviewer")) == {"acme--context": ["base"], "acme--handbook": ["style"]}


def test_a_graph_may_name_a_role_by_its_alias(machine):
    machine.write(
        "~/.agent-compose/roster/person.yaml", "person: crew\nroles: [{role: w, purpose: p, aliases: writer}]"
    )

    assert skills(provided(machine, "w"))["acme--gear"] == ["cam-a"]


@pytest.mark.parametrize(
    ("gone", "message"), [("gear", "roles.kdl:12: required provider acme/gear"), ("context", "is not checked out")]
)
def test_a_missing_required_checkout_fails(machine, gone, message):
    shutil.rmtree(machine.path(f"~/projects/acme/{gone}"))

    with pytest.raises(BadInput, match=message):
        provided(machine, "writer")


def test_one_repository_with_two_selections_fails(machine):
    machine.write(ROLES_PATH, ROLES.replace("global handbook", "global gear"))

    assert skills(provided(machine, "engineer"))["acme--gear"] == ["cam-a", "cam-b"]
    with pytest.raises(BadInput, match="writer already has acme/gear"):
        provided(machine, "writer")


def test_a_nearer_tree_of_checkouts_wins_for_what_it_holds(machine):
    machine.skill("~/trees/one/acme/gear/.agents/skills", "cam-new")

    found = provided(machine, "engineer", cwd=machine.path("~/trees/one/acme/gear"))

    assert skills(found) == {"acme--context": ["base"], "acme--gear": ["cam-new"], "acme--handbook": ["style"]}


def test_an_org_is_resolved_through_the_catalogues(machine):
    with pytest.raises(BadInput, match="lists nothing of acme-labs"):
        provided(machine, "researcher")
    sources = {
        "lab-a": "acme-labs/one/.agents/skills@main",
        "lab-b": "https://git.example/acme-labs/two@v1",
        "misc": "git.example/acme-labs/three/skills",
        "lab-c": "others/one@main",
    }
    entries = [{"source": source, "path": str(machine.skill(f"~/c/{n}", n).parent)} for n, source in sources.items()]
    machine.write("~/.config/aos/catalogues.json", {"format": "aos.catalogues.v1", "catalogues": entries})

    found = skills(provided(machine, "researcher"))

    assert list(found.items())[2:] == [("acme-labs--one", ["lab-a"]), ("acme-labs--two", ["lab-b"])]


def test_the_plan_file(machine):
    world = world_of(machine)

    plan = yaml.safe_load(RepositoryPlan.of(world, HOST, load_roster(world, PersonChoice())).document(world))

    digest = hashlib.sha256(ROLES.encode()).hexdigest()
    assert plan["inputs"][0]["policy"] == {"path": ".agents/roles.kdl", "sha256": f"sha256:{digest}"}
    assert list(plan["roles"]) == ["engineer", "not-yet", "operator", "researcher", "reviewer", "writer"]
    gear = plan["roles"]["writer"][2]
    assert (gear["scope"], gear["required"], gear["name"]) == ("provider", True, "gear")
    assert (gear["skills"], gear["binding_skills"]) == (["cam-*"], ["cam-a"])
    assert [each["scope"] for each in plan["residency"]] == ["resident-only", *["role-union"] * 4]
    assert not any("binding_skills" in each for each in plan["residency"])


@pytest.mark.parametrize("refs", ["files", "reftable"])
def test_the_revision_agrees_with_git(machine, refs):
    if refs == "reftable":
        use_git_with_reftables(machine)
        machine.run("sh", "-ec", "rm -rf .git; git init -q --ref-format=reftable")
    assert revision(world_of(machine), machine.project) == NO_REVISION
    linked = machine.root / "linked"
    for words, checkout in [
        ("commit --allow-empty -m one", machine.project),
        ("pack-refs --all", machine.project),
        (f"worktree add {linked}", linked),
        ("checkout --detach", machine.project),
    ]:
        machine.run("git", *words.split())

        expected = machine.run("git", "rev-parse", "HEAD", cwd=checkout).stdout.strip()
        assert revision(world_of(machine), checkout) == expected


def test_a_launch_writes_each_new_revision_of_a_reftable_checkout(machine):
    use_git_with_reftables(machine)
    machine.write("~/.agent-compose/agent-compose.yaml", "operating_context: acme/context")
    checkout = machine.path(ROLES_PATH).parents[1]
    machine.run("git", "init", "-q", "--ref-format=reftable", cwd=checkout)

    for _ in range(2):
        machine.run("git", "commit", "--allow-empty", "-m", "one", cwd=checkout)
        machine.acompose("--", "true")

        head = machine.run("git", "rev-parse", "HEAD", cwd=checkout).stdout.strip()
        assert head in machine.read("~/.agent-compose/repository-plan.yaml")


def test_materialize_converges_and_its_bundle_exports(machine):
    machine.write("~/.agent-compose/agent-compose.yaml", "operating_context: acme/context")

    selection = machine.json("bundle", "materialize", "--role", "writer", "--harness", "codex")
    machine.acompose("bundle", "export", selection["bundle"], "--out", "writer.tar.gz")

    assert selection["format"] == "agent-compose.bundle-selection.v1"
    assert "acme--gear" in json.loads(machine.read(f"{selection['bundle']}/manifest.json"))["sources"]
    assert "content/skills/acme--gear/cam-a/SKILL.md" in machine.run("tar", "tzf", "writer.tar.gz").stdout
    assert (machine.state / "repository-plan.yaml").exists()
    assert (
        "did you mean 'codex'"
        in machine.acompose("bundle", "materialize", "--role=a", "--harness=codx", status=2).stderr
    )
