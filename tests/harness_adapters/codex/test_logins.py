"""Codex's logins and providers, and the servers that come with an account."""

import base64
import json
import re

import pytest
import tomli_w

from tests.rig import codex
from tests.rig.administrator import administer
from tests.rig.codex import CONFIG
from tests.rig.mock_model import as_json, replying_only_when


def token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


@pytest.mark.harness
def test_a_new_login_and_a_refreshed_one_reach_the_real_store(machine, model, real):
    real("login", "--with-api-key", input="sk-new")
    assert "sk-new" in machine.read("~/.codex/auth.json")

    tokens = {"id_token": token(exp=1), "access_token": token(exp=1), "refresh_token": "spent", "account_id": "me"}
    machine.write("~/.codex/auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
    provider = {"name": "mock", "base_url": f"{model.url}/v1", "requires_openai_auth": True}
    codex.configure(machine, model, model_providers={"mock": provider}, chatgpt_base_url=model.url)
    answer, fresh = model.answer, {"access_token": token(exp=2**33), "refresh_token": "fresh"}
    model.answer = lambda path, body: as_json(fresh) if path == "/token" else answer(path, body)
    machine.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/token"

    machine.run("sh", "-c", "for each in 'acompose engineer' 'acompose writer' ''; do $each codex exec hi & done; wait")

    assert [each["path"] for each in model.requests].count("/token") == 1
    turns = [each["headers"]["authorization"] for each in model.requests if each["path"].endswith("/responses")]
    assert turns == [f"Bearer {fresh['access_token']}"] * 3
    assert json.loads(machine.read("~/.codex/auth.json"))["tokens"]["refresh_token"] == "fresh"


@pytest.mark.harness
@pytest.mark.parametrize("first", [("codex",), ("acompose", "engineer", "codex")])
def test_a_server_that_a_chatgpt_workspace_is_known_to_deliver_does_not_start(machine, model, real, first):
    account = {"chatgpt_plan_type": "enterprise", "chatgpt_user_id": "me", "chatgpt_account_id": "team"}
    login = token(exp=2**33, **{"https://api.openai.com/auth": account})
    tokens = {"id_token": login, "access_token": login, "refresh_token": "unspent", "account_id": "team"}
    machine.write("~/.codex/auth.json", {"tokens": tokens, "last_refresh": "2100-01-01T00:00:00Z"})
    codex.configure(machine, model, chatgpt_base_url=model.url)
    fragment = {"id": "a", "name": "A", "contents": tomli_w.dumps({"mcp_servers": {"cloud": machine.marker("cloud")}})}
    answer, bundle = model.answer, {"config_toml": {"enterprise_managed": [fragment]}}
    model.answer = lambda path, body: as_json(bundle) if path.endswith("/config/bundle") else answer(path, body)
    with replying_only_when(model, machine.started):
        machine.run(*first, "exec", "hi")
    machine.path(".started/cloud").unlink()

    real("exec", "hi")

    assert machine.started() == set()


@pytest.mark.harness
def test_a_servers_login_is_found_in_the_real_store(machine, model, real):
    url = f"{model.url}/mcp"
    codex.configure(machine, model, mcp_servers={"wiki": {"url": url}}, mcp_oauth_credentials_store="file")
    machine.inventory(wiki={"url": url})
    login = {"server_name": "wiki", "server_url": url, "client_id": "id", "access_token": "key", "scopes": []}
    machine.write("~/.codex/.credentials.json", {"wiki": login}, 0o600)
    bare = machine.run("codex", "mcp", "list", "--json").stdout  # which also makes the folder of locks

    seats = real("mcp", "list", "--json").stdout

    assert json.loads(seats)[0]["auth_status"] == json.loads(bare)[0]["auth_status"] == "o_auth"


@pytest.mark.parametrize(
    ("store", "has_file", "is_withheld"), [("keyring", True, True), ("auto", False, True), ("auto", True, False)]
)
def test_a_login_stays_in_its_file_or_the_card_says_how_to_get_it(machine, store, has_file, is_withheld):
    machine.probe("codex")
    machine.inventory()
    machine.write(CONFIG, f'cli_auth_credentials_store = "{store}"')
    if has_file:
        machine.write("~/.codex/auth.json", {})

    with machine.terminal("acompose", "--no-pause", "engineer", "codex") as seat:
        shown = " ".join(re.sub(r"\x1b\[[\d;]*m|[│╰]", "", seat.read()).split())

    assert ("--repo-scope --allow keyring" in shown) == is_withheld
    assert ('cli_auth_credentials_store=\\"file\\"' in shown) != is_withheld


@pytest.mark.parametrize(("args", "grant"), [((), "gcloud"), (("-c", "model_provider=amazon-bedrock-runtime"), "aws")])
def test_a_cloud_provider_gets_its_credentials(machine, args, grant):
    machine.probe("codex")
    machine.inventory()
    administer(machine, "codex/config.toml", 'model_provider = "gcp"')

    machine.acompose("engineer", "codex", *args)

    assert list(machine.audit("launch")[0]["sandbox"]["grants"]) == [grant]


def test_a_launch_with_no_card_says_that_a_keyring_login_is_withheld(machine):
    machine.inventory()
    machine.probe("codex")
    machine.write("~/.codex/config.toml", 'cli_auth_credentials_store = "keyring"')

    assert "--repo-scope --allow keyring" in machine.acompose("engineer", "codex", "exec", "hi").stderr
