import pytest

from policies.errors import BadInput
from policies.roles.composition import PersonChoice
from supervisor.roles.roster import current_roster, load_roster
from tests.rig.composer import compose, crew, files_in, paths_in, world_of

OVERLAY = "~/.agent-compose/roster"


def overlay(machine, **roles):
    machine.write(f"{OVERLAY}/overlay.yaml", "layers_over: core\n")
    for slug, text in roles.items():
        machine.write(f"{OVERLAY}/data/role-{slug}/role.yaml", f"role: {slug}\n{text}\n")


def test_every_embedded_role_composes_with_its_own_skills_only(machine):
    roster = current_roster(world_of(machine))

    assert {"engineer", "reviewer", "researcher", "writer", "operator"} <= roster.roles.keys()
    assert roster.role("Reviewer").reach.workspace == "read"
    for slug in roster.roles:
        bundle = compose(machine, slug)
        assert [name for name in bundle.skills if name.startswith("role-")] == [f"role-{slug}"]
        assert bundle.skills.keys() <= roster.skill_ids
        assert not bundle.warnings


def test_composing_a_role_reads_no_other_roles_skill(machine):
    world = world_of(machine)

    compose(machine, "engineer", world)

    paths = paths_in(world.seal())
    assert any(path.endswith("definitions/skills/role-engineer/SKILL.md") for path in paths)
    assert not any("role-reviewer" in path for path in paths)


def test_both_shapes_give_the_same_bundle(machine):
    crew(machine, "sectioned").rename(machine.home / "other")
    crew(machine, "flat")
    flat = compose(machine, "DOCS")
    machine.write("~/.agent-compose/agent-compose.yaml", "person_source: ../other\n")

    assert compose(machine, "scribe").directory == flat.directory
    assert list(flat.skills) == [
        "role-scribe",
        "personality-calm",
        "boundary-publish",
        "guardrail-cite",
        "proofread",
        "settings",
    ]
    assert files_in(flat.skills["role-scribe"]).keys() == {"SKILL.md"}
    for words in ("Wren", "against the code", "Avoid: simply", "Yours only for: drafts", "names its", "Never invent"):
        assert words in flat.instructions
    assert [flat.identity.seat_name(each) for each in ("claude", "codex")] == ["Wren (Scribe)", "Finch (Scribe)"]


def test_an_owner_gets_its_boundary_and_a_briefing_becomes_the_skill(machine):
    crew(machine)

    bundle = compose(machine, "editor")

    assert list(bundle.skills) == ["role-editor", "boundary-publish", "settings"]
    assert "Read it twice." in (bundle.skills["role-editor"] / "SKILL.md").read_text()
    assert bundle.instructions.count("Read it twice.") == 1


def test_a_file_as_windows_saves_it_gives_the_same_bundle(machine):
    root = crew(machine)
    clean = compose(machine, "scribe")
    for name, data in files_in(root).items():
        (root / name).write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    (root / "data/.DS_Store").write_text("")
    (root / "data/role-scribe/role.yaml").rename(root / "data/role-scribe/Role.yml")
    (root / "data/role-scribe/SKILL.md").rename(root / "data/role-scribe/skill.md")

    assert compose(machine, "scribe").directory == clean.directory


def test_an_overlay_adds_replaces_and_derives(machine):
    overlay(
        machine,
        writer="purpose: Write poems.",
        auditor="derives: reviewer\nvoice: {summary: terse}\npersonalities: null\nreach: {mode: off}",
    )
    machine.skill(f"{OVERLAY}/skills", "house-style")

    roster = current_roster(world_of(machine))

    auditor, reviewer = roster.role("auditor"), roster.role("reviewer")
    assert (auditor.voice.summary, auditor.voice.avoid) == ("terse", reviewer.voice.avoid)
    assert (auditor.personalities, auditor.reach.workspace, auditor.reach.mode) == ((), "read", "off")
    assert {"role-writer", "house-style"} <= compose(machine, "writer").skills.keys()
    assert "personality-plain" not in compose(machine, "writer").skills


def test_the_variable_comes_before_the_home_and_a_full_roster_ends_the_lookup(machine):
    overlay(machine, mine="purpose: Mine.")
    machine.write("~/named/person.yaml", "roster: team\nroles: [{role: theirs, purpose: Theirs.}]\n")

    roster = current_roster(world_of(machine, AGENT_COMPOSE_ROSTER="~/named"))

    assert (roster.source, list(roster.roles)) == ("roster:team", ["theirs"])
    machine.write("~/named/overlay.yaml", "layers_over: core\nroles: [{role: theirs, purpose: Theirs.}]\n")
    layered = current_roster(world_of(machine, AGENT_COMPOSE_ROSTER="~/named"))
    assert {"theirs", "mine", "engineer"} <= layered.roles.keys()
    with pytest.raises(BadInput, match="agent-compose init"):
        current_roster(world_of(machine, AGENT_COMPOSE_ROSTER="~/typo"))


def test_libraries_lend_personalities_and_nothing_else(machine):
    root = crew(machine)
    machine.write(root / "data/role-editor/role.yaml", "role: editor\npurpose: x\npersonalities: [steady, wry, dry]\n")
    machine.write(root / "libraries/a/library.yaml", "library: a\npersonalities: [{personality: wry}]\n")
    machine.write("~/b/library.yaml", "library: b\npersonalities: [{personality: dry}]\n")
    choice = PersonChoice(root, libraries=(machine.home / "b", "roster:core"))

    roster = load_roster(world_of(machine), choice)

    assert list(roster.roles) == ["scribe", "editor"]
    assert [each.slug for each in roster.personalities_of(roster.role("editor"))] == ["steady", "wry", "dry"]
    machine.write("~/b/library.yaml", "library: b\npersonalities: [{personality: wry, motif: other}]\n")
    with pytest.raises(BadInput, match="'wry' differs"):
        load_roster(world_of(machine), choice)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("purpos: x", r"role\.yaml: unknown key 'purpos' \(did you mean 'purpose'"),
        ("", r"role\.yaml: purpose is missing"),
        ("purpose: [", r"role\.yaml:\d: not valid YAML"),
        ("purpose: x\npersonalities: stedy", "did you mean 'steady'"),
        ("purpose: x\nderives: enginer", "did you mean 'engineer'"),
        ("purpose: x\nderives: bad", "itself derives"),
        ("purpose: x\ncolor: #aabbcc", "color needs quotes"),
        ("purpose: x\nreach: {workspace: raed}", r"reach\.workspace"),
        ("purpose: x\nskill: role-bad", r"no .*role-bad/SKILL\.md"),
        ("purpose: x\nmethods: [../../x]", r"methods\.0"),
        ("purpose: x\nmethods: [lint]", r"no .*skills/lint/SKILL\.md"),
        ("purpose: x\narchived: true", "is archived"),
        ("purpose: x\naliases: [both]", "alias 'both' also belongs"),
    ],
)
def test_a_bad_role_is_named(machine, text, message):
    overlay(machine, bad=text, other="purpose: x\naliases: both")

    with pytest.raises(BadInput, match=message):
        compose(machine, "bad")


@pytest.mark.parametrize("linked", ["data/invariant/INVARIANT.md", "data/role-scribe/SKILL.md", "person.yaml"])
def test_a_package_cannot_link_out_of_itself(machine, linked):
    path = crew(machine) / linked
    path.symlink_to(path.rename(machine.home / "outside"))

    with pytest.raises(BadInput, match="leads out of"):
        compose(machine, "scribe")


def test_the_users_own_roster_may_link_into_their_dotfiles(machine):
    overlay(machine, mine="purpose: Mine.")
    machine.path(f"{OVERLAY}/data/role-mine/SKILL.md").symlink_to(machine.write("~/dotfiles/mine.md", "From afar."))

    assert "From afar." in compose(machine, "mine").instructions


def test_an_external_only_person_gets_no_skill_of_ours_and_no_roster_takes_the_interviews_name(machine):
    package = crew(machine)
    machine.write("~/.agent-compose/agent-compose.yaml", "person_source: ~/crew\nperson_policy: external-only\n")
    assert "settings" not in compose(machine, "scribe").skills
    assert "role-config-builder" in compose(machine, "config-builder").skills

    machine.write(package / "data/role-config-builder/role.yaml", "role: config-builder\npurpose: Mine.\n")
    with pytest.raises(BadInput, match="rename yours"):
        compose(machine, "scribe")
