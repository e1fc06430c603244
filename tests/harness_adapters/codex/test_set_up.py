"""What a Codex seat gets of the user's set-up, and what it may write."""

import pytest
import tomli_w

from harness_adapters.codex.adapter import ADAPTER
from harness_adapters.protocol import Arguments
from tests.rig import codex
from tests.rig.codex import CONFIG
from tests.rig.composer import world_of


@pytest.mark.harness
def test_a_hook_that_the_user_trusted_runs_in_a_seat(machine, model, real):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo HOOK-TEXT"}]}]}
    path = machine.write("~/.codex/hooks.json", {"hooks": hooks})
    # What Codex saves when this hook is trusted in its interface.
    trusted = {"trusted_hash": "sha256:899b6aa37aeb05282827e7e3c55d05ec0bb2b4d9a9bc6f81731cd91d6fa75b46"}
    codex.configure(machine, model, hooks={"state": {f"{path}:session_start:0:0": trusted}})

    real("exec", "hi")

    assert "HOOK-TEXT" in model.heard()


@pytest.mark.harness
@pytest.mark.parametrize("owner", ["user", "project", "caller"])
def test_the_note_does_not_replace_other_developer_instructions(machine, model, real, owner):
    machine.write("~/.agent-compose/homes", "a file")
    codex.configure(machine, model, developer_instructions='OWN-user "quoted"\n')
    if owner == "project":
        machine.write(".codex/config.toml", 'developer_instructions = "OWN-project"')

    real("exec", *["-c", "developer_instructions=OWN-caller"] * (owner == "caller"), "hi")

    heard = model.heard()
    assert f"OWN-{owner}" in heard
    assert heard.count("- runtime-home: ") == 1


def test_footprint(machine):
    machine.write(CONFIG, 'model_provider = "p"\nmodel_providers.p = {base_url = "https://gate.test", env_key = "KEY"}')
    profile, history = machine.write("~/.codex/a.config.toml", ""), machine.write("~/.codex/sessions/a", "").parent

    footprint = ADAPTER.footprint(world_of(machine), Arguments("", (("--add-dir", ("../x",)),)))

    assert footprint.writable == (machine.path("~/.codex"), machine.path("~/x"))
    assert set(footprint.server_secrets) == {machine.path(CONFIG), profile}
    assert {profile, machine.path("~/.codex/hooks.json")} <= set(footprint.pinned)
    assert history not in footprint.pinned
    assert "gate.test" in footprint.hosts
    assert "KEY" in footprint.variables


@pytest.mark.parametrize("is_real", [True, False])
def test_only_a_real_worktree_shares_the_trust_of_its_main_checkout(machine, is_real):
    machine.probe("codex")
    machine.inventory()
    machine.write("~/.agent-compose/homes", "a file")
    machine.write(CONFIG, tomli_w.dumps({"projects": {str(machine.project): {"trust_level": "trusted"}}}))
    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    machine.write("~/copy/.git", machine.read("~/linked/.git"))
    settings = machine.write(f"~/{'linked' if is_real else 'copy'}/.codex/config.toml", 'developer_instructions="OWN"')

    argv = machine.json("engineer", "codex", cwd=settings.parents[1])["argv"]

    assert any(word.startswith('developer_instructions="OWN') for word in argv) == is_real


@pytest.mark.harness
def test_the_interface_starts_with_a_log_directory_of_the_users(machine, model, real):
    codex.configure(machine, model, log_dir=str(machine.path("~/logs")))

    with machine.terminal("acompose", "--no-pause", "engineer", "codex", "hi") as seat:
        seat.sees("MOCK-OK")

    assert list(machine.state.glob("homes/*/.codex/log/*"))


def test_a_seat_plants_nothing_that_the_bare_harness_obeys_and_other_harnesses_see_no_keys(machine):
    keys = machine.write("~/.codex/.env", "OPENAI_API_KEY=key")
    files = [keys.with_name(name) for name in ("environments.toml", "cloud-config-bundle-cache.json")]
    plant = 'for each; do echo >"$each" && echo "$each"; done; echo end'

    assert machine.acompose("--allow", "codex", "engineer", "shell", "-c", plant, "sh", *files).stdout == "end\n"
    assert machine.acompose("engineer", "shell", "-c", f"cat {keys}; echo end").stdout == "end\n"
