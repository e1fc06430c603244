"""Tokens that the real harness refreshes inside a seat, against a loopback issuer, and who can read them."""

import hashlib
import json

import pexpect
import pytest

from tests.rig import goose, opencode
from tests.rig.oauth import Issuer

pytestmark = pytest.mark.harness

SECRETS = "~/.config/goose/secrets.yaml"
OPENCODE_DATA = "~/.local/share/opencode"


@pytest.fixture
def issuer(machine, model, install):
    install("goose", "opencode")
    for rig in (goose, opencode):
        rig.configure(machine, model)
    machine.inventory()
    with Issuer() as server:
        yield server


@pytest.mark.parametrize("flags", [[], ["--sandbox=landlock"], ["--repo-scope"]])
def test_goose_refreshes_a_providers_token_in_the_real_store(machine, model, issuer, flags):
    goose.configure(machine, model, GOOSE_PROVIDER="databricks", DATABRICKS_HOST=issuer.url)
    name = hashlib.sha256(f"{issuer.url}databricks-cliall-apis,offline_access".encode()).hexdigest()
    expired = {"access_token": "old", "refresh_token": issuer.refresh_token, "expires_at": "2020-01-01T00:00:00Z"}
    store = machine.write(f"~/.config/goose/databricks/oauth/{name}.json", expired, 0o600)

    done = machine.acompose(*flags, "engineer", "goose", *goose.headless("hi"))

    assert "MOCK-OK" in done.stdout
    assert json.loads(store.read_text())["refresh_token"] == issuer.refresh_token == "refresh-1"


@pytest.mark.parametrize("is_linked", [False, True])
def test_goose_logs_in_to_a_server_once_and_every_role_refreshes_that_login(machine, model, issuer, is_linked):
    machine.inventory(wiki={"url": f"{issuer.url}/mcp"})
    store, flags = machine.path(SECRETS), []
    if is_linked:
        store = store.rename(machine.write("~/dotfiles/secrets.yaml", ""))
        machine.path(SECRETS).symlink_to("../../dotfiles/secrets.yaml")
        flags = ["--allow", "~/dotfiles"]
    machine.env["GOOSE_OAUTH_AUTOMATIC_CALLBACK"] = "1"  # follows the issuer's redirect, as a browser would

    for role in ("engineer", "writer", "engineer"):
        issuer.is_expired = True
        machine.acompose(*flags, role, "goose", *goose.headless("hi"))
        machine.ended()
        assert "ping_guarded" in model.heard() and issuer.refresh_token in store.read_text()

    first, *later = (grant["grant_type"] for grant in issuer.grants)
    assert first == "authorization_code" and set(later) == {"refresh_token"}
    assert "OPENAI_API_KEY" in store.read_text() and machine.path(SECRETS).is_symlink() == is_linked


def test_opencode_refreshes_a_servers_token_as_the_users_own_client(machine, model, issuer):
    url = f"{issuer.url}/mcp"
    own = {"type": "remote", "url": url, "oauth": {"clientId": "{env:CLIENT}"}}
    opencode.configure(machine, model, mcp={"wiki": own})
    machine.env["CLIENT"] = "mine"
    machine.acompose("mcp", "import", "wiki")
    tokens = {"accessToken": "old", "refreshToken": issuer.refresh_token}
    store = machine.write(f"{OPENCODE_DATA}/mcp-auth.json", {"wiki": {"tokens": tokens, "serverUrl": url}}, 0o600)

    machine.acompose("engineer", "opencode", *opencode.headless("hi"))

    machine.ended()
    assert "ping_guarded" in model.heard()
    assert [(grant["grant_type"], grant["client_id"]) for grant in issuer.grants] == [("refresh_token", "mine")]
    assert json.loads(store.read_text())["wiki"]["tokens"]["refreshToken"] == issuer.refresh_token


def test_opencode_saves_a_providers_refreshed_token_in_the_real_store(machine, issuer):
    """The built-in providers' issuers cannot be moved, so a plugin does what theirs do."""
    plugin = """export default async ({ client }) => ({ auth: { provider: "mock", methods: [], async loader(stored) {
      const body = new URLSearchParams({ grant_type: "refresh_token", refresh_token: (await stored()).refresh })
      const fresh = await (await fetch(process.env.TOKEN_URL, { method: "POST", body })).json()
      const login = { type: "oauth", access: fresh.access_token, refresh: fresh.refresh_token, expires: 0 }
      await client.auth.set({ path: { id: "mock" }, body: login })
      return {}
    } } })"""
    machine.write("~/.config/opencode/plugins/refresh.js", plugin)
    login = {"type": "oauth", "access": "old", "refresh": issuer.refresh_token, "expires": 0}
    store = machine.write(f"{OPENCODE_DATA}/auth.json", {"mock": login}, 0o600)

    machine.acompose("engineer", "opencode", *opencode.headless("hi"), env={"TOKEN_URL": f"{issuer.url}/token"})

    machine.ended()
    assert json.loads(store.read_text())["mock"]["refresh"] == issuer.refresh_token != login["refresh"]


def test_a_first_opencode_login_in_a_seat_reaches_the_real_store(machine, issuer):
    words = ("acompose", "--no-pause", "engineer", "opencode", "auth", "login", "--provider", "groq")
    with machine.terminal(*words) as terminal:
        terminal.expect("API key")
        terminal.send("typed-key\r")
        terminal.expect(pexpect.EOF)

    machine.ended()
    assert json.loads(machine.read(f"{OPENCODE_DATA}/auth.json"))["groq"]["key"] == "typed-key"


def test_another_harnesss_seat_reads_none_of_opencodes_logins(machine, issuer):
    database = machine.write(f"{OPENCODE_DATA}/opencode.db", "hunter2")
    config = machine.write(opencode.CONFIG, {"provider": {"groq": {"options": {"apiKey": "hunter2"}}}})
    worktree = machine.write(f"{OPENCODE_DATA}/worktree/one/.git/HEAD", "ref: refs/heads/main\n").parents[1]
    script = f'cat {database} {config}; echo "$OPENCODE_AUTH_CONTENT" ran'

    for cwd in (machine.project, worktree):
        done = machine.acompose("engineer", "shell", "-c", script, cwd=cwd, env={"OPENCODE_AUTH_CONTENT": "hunter2"})
        assert "ran" in done.stdout and "hunter2" not in done.stdout
