"""Claude Code's logins and providers."""

import json

import pytest

from harness_adapters.claude.adapter import ADAPTER
from harness_adapters.protocol import Arguments
from supervisor.storage.recorder import Recorder
from tests.rig.administrator import administer
from tests.rig.claude import SETTINGS, update
from tests.rig.mock_model import as_json


@pytest.mark.harness
def test_a_console_profile_is_refreshed_in_a_seat_and_hidden_from_other_harnesses(machine, model, real):
    profile = {"version": "1.0", "base_url": model.url, "authentication": {"type": "user_oauth", "client_id": "id"}}
    machine.write("~/.config/anthropic/configs/default.json", profile)
    login = {"type": "oauth_token", "access_token": "stale", "refresh_token": "spent", "expires_at": 1}
    store = machine.write("~/.config/anthropic/credentials/default.json", login, 0o600)
    answer, fresh = model.answer, {"access_token": "fresh", "refresh_token": "next", "expires_in": 3600}
    model.answer = lambda path, body: as_json(fresh) if path.endswith("/oauth/token") else answer(path, body)

    real("-p", "hi", env={"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"})

    assert json.loads(store.read_text())["refresh_token"] == "next"
    assert machine.acompose("engineer", "shell", "-c", f"cat {store}", status=1).stdout == ""


@pytest.mark.harness
def test_a_login_in_the_older_state_file_is_kept(machine, model, real):
    update(machine, "~/.claude.json", primaryApiKey="users-key")
    machine.path("~/.claude.json").rename(machine.path("~/.claude/.config.json"))

    real("-p", "hi", env={"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"})

    assert model.requests[-1]["headers"]["x-api-key"] == "users-key"
    machine.ended()
    assert "users-key" in machine.read("~/.claude/.config.json")


@pytest.mark.parametrize(
    ("env", "grants"),
    [
        ({"CLAUDE_CODE_USE_MANTLE": "1"}, ["aws"]),
        ({"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "1"}, ["gcloud"]),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, ["azure"]),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": "key"}, []),
    ],
)
def test_a_provider_that_the_administrator_chose_gets_its_credentials(machine, probed, env, grants):
    administer(machine, "claude-code/managed-settings.d/10-provider.json", {"env": env})

    probed()

    assert list(machine.audit("launch")[0]["sandbox"]["grants"]) == grants


def test_a_key_in_the_settings_or_an_old_backup_is_hidden_from_other_harnesses(machine):
    paths = [
        machine.write(each, {"env": {"ANTHROPIC_AUTH_TOKEN": "key"}}) for each in (SETTINGS, "~/.claude.json.backup")
    ]

    done = machine.acompose("engineer", "shell", "-c", 'cat "$@"; echo end', "sh", *paths)

    assert done.stdout == "end\n"


@pytest.mark.harness
def test_the_login_is_read_from_and_written_to_the_real_store(machine, model, real):
    login = {"accessToken": "users-token", "refreshToken": "r", "expiresAt": 2**42, "scopes": ["user:inference"]}
    machine.write("~/.claude/.credentials.json", {"claudeAiOauth": login}, 0o600)
    # With a login Claude looks up its account; the mock refuses to pass that on.
    machine.env |= {"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}

    real("-p", "hi")
    machine.inventory(wiki={"url": f"{model.url}/mcp"})
    # This saves to the store as a login does, and needs no account.
    save = ("mcp", "add", "--transport=http", "--client-id=id", "--client-secret", "wiki", f"{model.url}/mcp")
    real(*save, env={"MCP_CLIENT_SECRET": "saved-in-a-seat"})
    machine.ended()

    assert model.requests[0]["headers"]["authorization"] == "Bearer users-token"
    assert "saved-in-a-seat" in machine.read("~/.claude/.credentials.json")
    assert "users-token" in machine.read("~/.claude/.credentials.json")


def test_footprint(machine):
    machine.write(SETTINGS, {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": "https://gate.test/v1"}})
    script, history = machine.write("~/.claude/status.sh", ""), machine.write("~/.claude/projects/a", "").parent

    footprint = ADAPTER.footprint(Recorder(machine.env, machine.project), Arguments("", (("--add-dir", ("../x",)),)))

    assert footprint.writable == (machine.path("~/.claude"), machine.path("~/x"))
    assert {script, machine.path(SETTINGS), machine.path("~/.claude/hooks")} <= set(footprint.pinned)
    assert history not in footprint.pinned
    assert "gate.test" in footprint.hosts
    assert footprint.grants == ("aws",)
