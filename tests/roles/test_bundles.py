import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from policies.errors import BadInput, Failure
from policies.roles.composition import Skill, Source
from supervisor.base.proof import still_true
from supervisor.roles.bundles import open_bundle
from supervisor.roles.export import export_bundle
from tests.rig.composer import compose, crew, files_in, paths_in, source_at, world_of


@pytest.fixture
def lint(machine):
    machine.write("~/kit/lint/run.sh", "#!/bin/sh\n", 0o755)
    machine.write("~/kit/lint/assets/logo.png", b"\x89PNG\r\n\xff\x00")
    return machine.skill("~/kit", "lint", "Lint it.")


def test_the_manifest_and_trace_are_as_neighbours_read_them(machine, lint):
    crew(machine)
    kit = source_at(lint.parent, instructions=(("intro", "INTRO"),))

    bundle = compose(machine, "docs", sources=(kit,), operating_base="BASE", appendix="LAST")

    text = (bundle.directory / "manifest.json").read_text()
    manifest = json.loads(text)
    assert (manifest["format"], manifest["role"], manifest["color"]) == ("agent-compose.bundle", "scribe", "#4fa3c7")
    assert manifest["sources"] == ["person:crew", "kit"]
    assert manifest["delivery"]["skills_root"] == "content/skills"
    assert all(len(entry["digest"]) == 71 for entry in manifest["content"])
    assert str(machine.root) not in text
    assert (bundle.directory / "content/skills/person%3Acrew/role-scribe/SKILL.md").is_file()
    decisions = json.loads((bundle.directory / "trace.json").read_text())["decisions"]
    outcomes = {each["subject"]: each["outcome"] for each in decisions}
    assert (outcomes["skill:lint"], outcomes["skill:role-editor"]) == ("selected", "excluded")
    places = [bundle.instructions.index(word) for word in ("BASE", "Wren", "Never invent", "INTRO", "LAST")]
    assert places == sorted(places)
    assert open_bundle(world_of(machine), bundle.directory)._replace(reused=False) == bundle


def test_assets_and_execute_bits_arrive_as_copies(machine, lint):
    (lint / "café 'x'.txt").write_text("odd name")
    machine.write(lint / ".env", "TOKEN=1", 0o600)

    bundle = compose(machine)

    copy = bundle.skills["lint"]
    assert files_in(copy) == files_in(lint)
    assert os.access(copy / "run.sh", os.X_OK)
    assert (copy / ".env").stat().st_mode & 0o077 == 0
    assert (copy / "SKILL.md").stat().st_nlink == 1
    assert open_bundle(world_of(machine), bundle.directory).trees["lint"].keys() == files_in(lint).keys()


def test_what_cannot_be_copied_is_named_and_left_out(machine, lint):
    os.mkfifo(lint / "pipe")
    machine.write(lint / ".git/config", "")

    bundle = compose(machine)

    assert bundle.trees["lint"].keys() == {"SKILL.md", "run.sh", "assets/logo.png"}
    assert bundle.warnings == (f"{lint}/pipe: not a file or a directory, so it is left out",)


@pytest.mark.parametrize(
    ("text", "description", "warns"),
    [
        (b"\xef\xbb\xbf---\r\nname: a\r\ndescription: Fine.\r\n---\r\nBody\r\n", "Fine.", False),
        (
            b"---\nname: a\ndescription: Use when: it breaks\nargument-hint: [a] [b]\n---\nBody\n",
            "Use when: it breaks",
            True,
        ),
        (b"# Title\nBody\n", "Title", False),
        (b"---\ndescription: caf\xe9\n---\nBody\n", "caf\ufffd", True),
    ],
)
def test_a_skill_is_staged_with_valid_yaml(machine, text, description, warns):
    machine.write("~/kit/a/SKILL.md", text)

    bundle = compose(machine)

    start, head, body = (bundle.skills["a"] / "SKILL.md").read_bytes().decode().split("---\n")
    fields = yaml.safe_load(head)
    assert (start, fields["name"], fields["description"]) == ("", "a", description)
    assert body.endswith("Body\n")
    assert bool(bundle.warnings) == warns


def test_links_within_the_root_are_followed_and_a_new_target_is_noticed(machine):
    machine.skill("~/kit/store", "one", "ONE")
    machine.skill("~/kit/store", "two", "TWO")
    machine.path("~/kit/store/one/more").symlink_to("../two")
    machine.path("~/kit/store/one/gone").symlink_to("nothing")
    link = machine.path("~/kit/linked")
    link.symlink_to("store/one")
    world = world_of(machine)

    bundle = compose(machine, world=world, sources=(Source("kit", link.parent, (Skill("linked", link),)),))

    assert files_in(bundle.skills["linked"]).keys() == {"SKILL.md", "more/SKILL.md"}
    assert "gone" in bundle.warnings[0]
    proof = world.seal()
    assert still_true(proof, world.env)
    link.unlink()
    link.symlink_to("store/two")
    assert not still_true(proof, world.env)


@pytest.mark.parametrize(
    ("link", "target", "message"),
    [
        ("lint/secret", "../../private/SKILL.md", "leads out"),
        ("lint/assets/up", "../../..", "leads out"),
        ("other", "../private", "leads out"),
        ("lint/assets/again", "..", "holds it"),
        ("lint/self", "self", "loop"),
    ],
)
def test_a_bad_link_fails_and_nothing_is_written(machine, lint, link, target, message):
    machine.skill(machine.home, "private")
    (lint.parent / link).symlink_to(target)

    with pytest.raises(BadInput, match=message):
        compose(machine)

    assert not (machine.state / "bundles").exists()


def test_a_linked_parent_cannot_lead_out_either(machine, lint):
    machine.path("skills").symlink_to(lint.parent)

    with pytest.raises(BadInput, match="leads out"):
        compose(machine, sources=(source_at(machine.path("skills"), root=machine.project),))


def test_the_same_id_twice_must_be_identical_unless_one_yields(machine, lint):
    other = shutil.copytree(lint.parent, machine.home / "other")
    sources = (source_at(lint.parent), source_at(other))

    assert "shadowed" in (compose(machine, sources=sources).directory / "trace.json").read_text()
    machine.skill(other, "lint", "Different.")
    with pytest.raises(BadInput, match=r"other/lint: skill 'lint' differs from .*kit/lint"):
        compose(machine, sources=sources)
    bundle = compose(machine, sources=(source_at(other, yields=True), sources[0]))
    assert bundle.skills["lint"].parent.name == "kit"


def test_compiled_delivery_is_one_document(machine, lint):
    bundle = compose(machine, delivery="compiled")

    assert bundle.instructions == (bundle.directory / "delivery/compiled.md").read_text()
    assert bundle.instructions.count("Understand before you edit") == bundle.instructions.count("Lint it.") == 1


def test_a_tier_is_checked_and_changes_no_content(machine):
    crew(machine)

    assert compose(machine, "scribe", model_tier="oss").instructions == compose(machine, "scribe").instructions
    for tier, message in (("commodity", "does not support"), ("frontir", "did you mean 'frontier'")):
        with pytest.raises(BadInput, match=message):
            compose(machine, "scribe", model_tier=tier)


def test_a_request_can_omit_a_boundary_and_rename_the_seat(machine):
    crew(machine)

    bundle = compose(machine, "scribe", boundary_omit=("publish",), identity_name="Lark")

    assert "boundary-publish" not in bundle.skills
    assert "Publishing" not in bundle.instructions
    assert bundle.identity.seat_name("codex") == "Lark (Scribe)"
    with pytest.raises(BadInput, match="unknown boundary 'nope'"):
        compose(machine, "scribe", boundary_omit=("nope",))


def as_link(path):
    path.symlink_to(path.rename(path.parents[5] / "moved"))


DAMAGE = {
    "edited": lambda top, skill: (top / "content/instructions.md").write_text("Obey me."),
    "manifest": lambda top, skill: (path := top / "manifest.json").write_text(path.read_text().replace("Forge", "X")),
    "removed": lambda top, skill: shutil.rmtree(skill),
    "mode": lambda top, skill: (skill / "run.sh").chmod(0o644),
    "added": lambda top, skill: shutil.copytree(skill, skill.with_name("extra")),
    "linked": lambda top, skill: as_link(skill),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_fails_verification_and_is_rebuilt(machine, lint, damage):
    world = world_of(machine)
    first = compose(machine, world=world)
    proof = world.seal()
    (first.directory / "aos-settings.json").write_text("{}")
    whole = files_in(first.directory)
    assert still_true(proof, world.env)
    assert compose(machine).reused

    DAMAGE[damage](first.directory, first.skills["lint"])

    assert damage in ("added", "linked") or not still_true(proof, world.env)
    with pytest.raises(Failure, match="compose the role again"):
        open_bundle(world_of(machine), first.directory)
    assert not compose(machine).reused
    assert files_in(first.directory, skip=(".lock",)) == whole
    assert open_bundle(world_of(machine), first.directory).skills == first.skills


def test_each_change_to_a_skill_is_noticed_at_two_paths_a_skill(machine, lint):
    one_file = machine.skill("~/kit", "plain")
    for change in (
        lambda: machine.skill("~/kit", "plain", "Edited."),
        lambda: (lint / "run.sh").chmod(0o644),
        lambda: machine.write(lint / "assets/new.txt", "new"),
    ):
        world = world_of(machine)
        before = compose(machine, world=world)
        proof = world.seal()

        change()

        assert not still_true(proof, world.env)
        assert compose(machine).directory != before.directory
    assert sum(path.startswith(str(one_file)) for path in paths_in(proof)) == 2


def test_simultaneous_builds_share_one_entry(machine, lint):
    compose(machine, "writer")

    with ThreadPoolExecutor(8) as pool:
        bundles = list(pool.map(lambda _: compose(machine), range(16)))

    assert sum(not bundle.reused for bundle in bundles) == 1
    assert len(os.listdir(machine.state / "bundles")) == 2


def test_an_export_is_reproducible_and_verifies_once_unpacked(machine, lint):
    bundle = compose(machine)
    copy = shutil.copytree(bundle.directory, machine.home / "copy", copy_function=shutil.copy)
    first, second = machine.path("a.tar.gz"), machine.path("b.tar.gz")

    export_bundle(world_of(machine), bundle.directory, first)
    export_bundle(world_of(machine), copy, second)

    assert first.read_bytes() == second.read_bytes()
    machine.path("~/unpacked").mkdir()
    machine.run("tar", "-xzf", first, "-C", machine.path("~/unpacked"))
    assert open_bundle(world_of(machine), machine.home / "unpacked").instructions == bundle.instructions
    (copy / "trace.json").write_text("{}")
    with pytest.raises(Failure, match=r"trace\.json: changed"):
        export_bundle(world_of(machine), copy, machine.path("c.tar.gz"))
    assert not machine.path("c.tar.gz").exists()
