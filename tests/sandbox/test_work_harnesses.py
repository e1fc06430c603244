"""The real harnesses work in a seat, and a seat does not disturb the bare ones."""

import json
import re
import shutil
import ssl
import subprocess

import pytest

from harness_adapters import adapter_for
from harness_adapters.protocol import Arguments
from tests.rig import codex
from tests.rig.composer import world_of
from tests.rig.machine import eventually
from tests.rig.mock_model import Handler, as_json

pytestmark = pytest.mark.harness


def backend(machine):
    return machine.audit("launch")[-1]["sandbox"]["backend"]


class Tunnel(Handler):
    """As a company's inspecting proxy does, answers HTTPS requests itself."""

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)
        self.close_connection = True


FRESH = as_json({"access_token": "fresh", "refresh_token": "next", "expires_in": 36000, "scope": "user:inference"})
SPENT = as_json({"error": "invalid_grant"}, 400)
CLAUDES_LOGIN = "~/.claude/.credentials.json"


def with_expired_login(machine, model, refresh):
    """Claude's next request needs a new token, and `refresh` gives the answers to that. Returns the real store."""
    pem = machine.path("~/proxy.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=DNS:platform.claude.com"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    model.tls, model.RequestHandlerClass = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Tunnel
    model.tls.load_cert_chain(pem)
    answer = model.answer
    model.answer = lambda path, body: refresh() if path.endswith("/oauth/token") else answer(path, body)
    machine.env |= {"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
    machine.env["NODE_EXTRA_CA_CERTS"] = pem
    login = {"accessToken": "stale", "refreshToken": "spent", "expiresAt": 1, "scopes": ["user:inference"]}
    return machine.write(CLAUDES_LOGIN, {"claudeAiOauth": login}, 0o600)


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize(("machine", "mode"), [("ordinary", "auto"), ("root", "landlock")], indirect=["machine"])
def test_claudes_refreshed_token_reaches_the_real_store(machine, model, mode, rig):
    answers = iter([FRESH])  # a refresh token works once
    store = with_expired_login(machine, model, lambda: next(answers, SPENT))

    launches = [f"acompose --sandbox {mode} {role} claude" for role in ("engineer", "writer")]
    machine.run("sh", "-c", "".join(f"{each} -p hi & " for each in (*launches, "claude")) + "wait")
    machine.all_ended()

    assert json.loads(store.read_text())["claudeAiOauth"]["refreshToken"] == "next"
    # Seats have copies, whose locks follow a moment late. The next two tests have what then happens.
    assert {each["headers"]["authorization"] for each in model.requests if "/messages" in each["path"]} == {
        "Bearer fresh"
    }


@pytest.mark.parametrize("name", ["claude"])
def test_a_seat_that_loses_the_race_to_refresh_goes_on_with_the_winners_token(machine, model, rig):
    def lost():
        login = {"accessToken": "fresh", "refreshToken": "next", "expiresAt": 4e12, "scopes": ["user:inference"]}
        machine.write(CLAUDES_LOGIN, {"claudeAiOauth": login})
        eventually(lambda: any("next" in each.read_text() for each in machine.state.glob("homes/*/.claude/.cred*json")))
        return SPENT

    store = with_expired_login(machine, model, lost)

    done = machine.acompose("engineer", "claude", "-p", "hi")
    machine.ended()

    assert "MOCK-OK" in done.stdout and json.loads(store.read_text())["claudeAiOauth"]["refreshToken"] == "next"


@pytest.mark.parametrize("name", ["claude"])
def test_a_seat_that_loses_the_race_to_refresh_does_not_log_the_bare_claude_out(machine, model, rig):
    def refresh():
        """The bare harness gets its answer only once a seat was refused the same token."""
        if said:
            return SPENT
        said.append("")
        # The seat finds no lock, as when it starts to refresh in the very same moment.
        (lock := store.with_name(".oauth_refresh.lock")).rename(aside := machine.path("~/lock"))
        said.append(machine.acompose("engineer", "claude", "-p", "hi", status=1).stdout)
        machine.ended()
        aside.rename(lock)
        return FRESH

    said = []
    store = with_expired_login(machine, model, refresh)

    machine.run("claude", "-p", "hi")
    machine.acompose("engineer", "claude", "-p", "hi")

    assert "could not be refreshed" in said[1]
    assert json.loads(store.read_text())["claudeAiOauth"]["refreshToken"] == "next"
    assert model.requests[-1]["headers"]["authorization"] == "Bearer fresh"


@pytest.mark.parametrize("name", ["codex"])
def test_a_codex_conversation_outlives_the_home_that_it_began_in(machine, model, rig):
    machine.acompose("engineer", "codex", *rig.headless("FIRST"))
    machine.acompose("writer", "codex", *rig.resume("SECOND"))
    assert "FIRST" in json.dumps(model.requests[-1])

    shell = "git commit -q --allow-empty -m first; git worktree add -q ../gone"
    machine.run("sh", "-ec", shell)
    machine.acompose("engineer", "codex", *rig.headless("THIRD"), cwd=machine.path("~/gone"))
    machine.ended()
    machine.run("git", "worktree", "remove", "--force", "../gone")
    machine.acompose("gc")
    machine.run("codex", "exec", "resume", "--all", "--last", "again")

    assert len(list(machine.state.glob("homes/*/"))) == 2
    assert "THIRD" in json.dumps(model.requests[-1])


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize("launch", ["--repo-scope engineer claude", "compose -- claude"])
def test_without_a_home_claude_has_its_scratch_files_and_plants_none(machine, model, rig, launch):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "auto"}}})
    hook = {"type": "command", "command": 'echo export FROM_HOOK=HOOK-TEXT >> "$CLAUDE_ENV_FILE"'}
    machine.write("~/.claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    machine.write("~/.bashrc", "greet() { echo SNAPSHOT-TEXT; }")
    state = machine.read("~/.claude.json")
    plant = "for each in session-env/x shell-snapshots/x ../.claude.json; do echo > ~/.claude/$each; done"
    model.script.append(rig.shell_call(f"echo $FROM_HOOK; greet; {plant}; true"))

    machine.acompose(
        *launch.split(), "--permission-mode=default", *rig.UNATTENDED, "-p", "hi", env={"SHELL": "/bin/bash"}
    )

    assert "HOOK-TEXT\\nSNAPSHOT-TEXT" in model.heard()
    assert backend(machine) == "bubblewrap"
    assert machine.read("~/.claude.json") == state and not list(machine.home.glob(".claude/*/x"))


@pytest.mark.parametrize("name", ["codex"])
def test_without_a_home_codex_has_its_scratch_files_and_plants_none(machine, model, rig):
    plant = "for each in tmp/x shell_snapshots/x skills/x; do echo > ~/.codex/$each; done"
    model.script.append(rig.shell_call(f"{plant}; touch $CODEX_HOME/own && echo WROTE-$((6*7))"))

    done = machine.acompose("--repo-scope", "engineer", "codex", *codex.UNCONFINED, *rig.headless("hi"))

    assert "WROTE-42" in model.heard() and "ERROR" not in done.stderr
    assert not list(machine.home.glob(".codex/*/x"))


@pytest.mark.parametrize("name", ["claude", "codex", "goose"])
def test_to_the_bare_harness_a_placeholder_is_an_absent_file(machine, model, name, rig):
    machine.write(f"~/{adapter_for(name).layout.home.instructions}", "USERS-TEXT")
    args = [*rig.UNATTENDED, *rig.headless("hi")]
    if name == "claude":
        machine.env["CLAUDE_CONFIG_DIR"] = str(machine.path("~/.claude"))
        machine.path("~/.claude/settings.json").unlink()
    if name == "codex":
        machine.path("~/.codex/config.toml").unlink()
        provider = f'model_providers.mock={{name="mock",base_url="{model.url}/v1"}}'
        settings = (provider, "model_provider=mock", "model=mock", "features.plugins=false", "analytics.enabled=false")
        args = [*(f"-c{each}" for each in settings), *args]
    if name == "goose":
        machine.env |= {key: str(value) for key, value in json.loads(machine.read(rig.CONFIG)).items()}
        machine.path(rig.CONFIG).unlink()
        machine.path("~/.local/share/goose").mkdir(parents=True)
    shutil.copytree(machine.home, machine.root / "pristine", symlinks=True)

    def bare():
        model.script.append(rig.shell_call("true COMMAND-TEXT"))
        done = machine.run(name, *args)
        # goose asks for a title, or ends first. Its reviewer also gets no tools, but is shown the command.
        bodies = [
            body
            for body in json.loads(model.heard())
            if body.get("tools") or name != "goose" or "COMMAND-TEXT" in json.dumps(body)
        ]
        told = [[body.get(key) for key in ("tools", "system", "instructions")] for body in bodies]
        complaints = re.findall(r"(?i)warn.*|error.*|invalid.*|corrupt.*|fail.*", done.stderr + done.stdout)
        return told, json.dumps(bodies).count("USERS-TEXT"), complaints

    with machine.terminal("acompose", "--no-pause", "--allow", name, "engineer", "shell", "-c", "echo UP; cat") as tty:
        tty.expect("UP")
        footprint = adapter_for(name).footprint(world_of(machine), Arguments())
        assert [pin for pin in footprint.pinned if not pin.exists() and footprint.stand_in(pin) != "remove"] == []
        beside_a_seat = bare()
    machine.ended()
    shutil.rmtree(machine.home)
    (machine.root / "pristine").rename(machine.home)

    assert beside_a_seat == bare()


@pytest.mark.parametrize("name", ["opencode"])
def test_opencode_finds_its_downloads_and_starts_in_a_read_only_project(machine, model, rig):
    add = 'async (_, out) => { out.system.push("KIT-TEXT") }'
    hook = f'export default async () => ({{ "experimental.chat.system.transform": {add} }})'
    installed = "~/.cache/opencode/packages/@team/kit@latest/node_modules/@team/kit"
    machine.write(f"{installed}/package.json", {"name": "@team/kit", "version": "1.0.0", "main": "index.js"})
    machine.write(f"{installed}/index.js", hook)
    machine.write(".opencode/commands/greet.md", "Hello")
    rig.configure(machine, model, plugin=["@team/kit"])
    status = machine.run("git", "status", "--porcelain", "-uall").stdout

    machine.acompose("reviewer", "opencode", *rig.headless("hi"))

    assert "KIT-TEXT" in model.heard()
    assert machine.run("git", "status", "--porcelain", "-uall").stdout == status


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize("place", ["rule", "hide", "error"])
def test_a_checkout_cannot_make_claude_import_a_file(machine, model, rig, place):
    bait = f"see @{machine.write('~/private.md', 'PRIVATE-TEXT')} now"
    configs = {
        "rule": {"vision": {"statement": bait}},
        "hide": {"launch": {"sandbox": {"hide": [bait]}}},
        "error": {"launch": {bait: 1}},
    }
    machine.write(".oxagen/workspace.json", configs[place])

    machine.acompose("engineer", "claude", "-p", "hi")

    heard = model.heard()
    assert "private.md" in heard and "PRIVATE-TEXT" not in heard
