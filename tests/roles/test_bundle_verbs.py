"""`verify`, `describe`, `diff` and `project`, through the installed command."""

from tests.rig.composer import compose, crew, files_in


def test_verify_counts_and_then_names_the_edited_file(machine):
    bundle = compose(machine)

    counts = f"{len(bundle.skills)} skills, {len(files_in(bundle.directory))} files"
    assert counts in machine.acompose("verify", bundle.directory).stdout
    (bundle.directory / "content/instructions.md").write_text("Edited.")
    assert "instructions.md: changed" in machine.acompose("verify", bundle.directory, status=1).stderr
    machine.acompose("project", bundle.directory, "--layout", "claude", status=1)
    assert not files_in(machine.project)
    assert "no manifest.json" in machine.acompose("verify", ".", status=1).stderr


def test_describe_folds_exclusions_and_follows_one_item(machine):
    directory = compose(machine).directory

    assert "role-writer" not in machine.acompose("describe", directory).stdout
    assert "excluded  skill:role-writer" in machine.acompose("describe", directory, "--all").stdout
    (decision,) = machine.json("describe", directory, "--why", "role-writer", "--json")
    assert decision["outcome"] == "excluded"
    mistyped = machine.acompose("describe", directory, "--why", "skill:role-writr", status=1)
    assert "did you mean 'skill:role-writer'" in mistyped.stderr


def test_diff_names_what_was_added_removed_and_changed(machine):
    for name in ("same", "changed"):
        machine.skill("~/kit", name)
    removed = machine.skill("~/kit", "removed")
    before = compose(machine).directory
    removed.rename(removed.with_name("added"))
    machine.skill("~/kit", "changed", "Other.")

    lines = machine.acompose("diff", before, compose(machine).directory).stdout.splitlines()

    assert [line.split(": ")[0] for line in lines] == ["+ skill:added", "~ skill:changed", "- skill:removed"]
    assert machine.json("diff", before, before, "--json") == []


def test_external_only_rejects_a_bundle_of_the_core_roster(machine):
    core = compose(machine)
    crew(machine)
    machine.write("~/.agent-compose/agent-compose.yaml", "person_source: ~/crew\nperson_policy: external-only\n")
    own = compose(machine, "scribe")

    assert "external-only" in machine.acompose("project", core.directory, "--layout", "codex", status=1).stderr
    machine.acompose("project", own.directory, "--layout", "codex", "--scope", "home", "--target", "../seat")

    assert machine.read("~/seat/.codex/AGENTS.md") == own.instructions
