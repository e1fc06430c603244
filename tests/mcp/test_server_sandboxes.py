"""Each server's secrets, grants, code and layer are its own."""

import contextlib
import json
import shlex
import subprocess
import sys

import pytest

from supervisor.base.connector import command_for
from tests.rig.machine import ROOT, eventually
from tests.rig.mcp_client import Client
from tests.rig.mock_model import MockModel
from tests.rig.token_host import Host, issue, serving

TOKEN = "made-up-token-7Qz"
# The harness runs each line that it is sent, and prints the result as one line.
HARNESS = """#!/bin/sh
while read -r line; do sh -c "$line" </dev/null 2>/dev/null | tr '\\n' ' '; echo; done
"""
CALL = """
import json, subprocess, sys
words, script = json.loads(sys.argv[1]), sys.argv[2]
hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "rig", "version": "1"}}
connector = subprocess.Popen(words, stdin=-1, stdout=-1, text=True)
def ask(method, params):
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    print(json.dumps(request), file=connector.stdin, flush=True)
    return next(each for each in map(json.loads, connector.stdout) if each.get("id") == method)
ask("initialize", hello)
print(ask("tools/call", {"name": "sh", "arguments": {"script": script}})["result"]["content"][0]["text"])
"""


@pytest.fixture
def server(machine):
    """An entry for a server that runs scripts. Its code lies in a directory of the user's."""
    program = machine.write("~/servers/shell/shell_mcp.py", (ROOT / "tests/rig/shell_mcp.py").read_text())
    machine.write(machine.bin / "claude", HARNESS, 0o755)
    machine.write(machine.bin / "call.py", CALL)
    machine.env["DB_LOGIN"] = TOKEN

    def entry(*, keyed=False, **scope):
        env = {"LOGIN": "${DB_LOGIN}"} if keyed else {}
        return {"command": sys.executable, "args": ["-IS", str(program)], "env": env, "x-aos": scope}

    return entry


class Seat:
    def __init__(self, machine, process):
        self._machine, self._process = machine, process

    def run(self, script):
        print(script, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()

    def words_for(self, name, script):
        return [sys.executable, "-IS", str(self._machine.bin / "call.py"), json.dumps(command_for(name)), script]

    def in_server(self, name, script):
        return self.run(shlex.join(self.words_for(name, script)))


@contextlib.contextmanager
def seat_of(machine, *launch, cwd=None, env=None):
    words = machine.command(["acompose", *launch, "claude"])
    place = {"env": machine.environment(env), "cwd": cwd or machine.project}
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **place) as process:
        yield Seat(machine, process)
    machine.ended()


def limit(machine, **sandbox):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": sandbox}})


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_servers_variables_grants_and_files_are_closed_to_the_seat_and_to_other_servers(machine, server, mode):
    machine.write("~/.aws/credentials", "cloud-login")
    machine.inventory(db=server(keyed=True, allow=["aws"]), plain=server())
    files = '"$TMPDIR/mine" "${XDG_CACHE_HOME:-$HOME/.cache}/mine"'
    holding = f"mkdir -p ${{XDG_CACHE_HOME:-~/.cache}}; echo $LOGIN | tee {files}; cat ~/.aws/credentials"
    # The server stays up for as long as the workspace has this file.
    holding = f"{{ {holding}; }} > {machine.project}/.held; mv {machine.project}/.held {machine.project}/held"
    holding += f"; while test -e {machine.project}/held; do sleep 0.05; done"
    pattern = f"{TOKEN[:-1]}[{TOKEN[-1]}]"
    search = f"env | grep {pattern}; cat ~/.aws/credentials; grep -las {pattern} /proc/[0-9]*/environ; echo searched"
    search += f"; grep -rls --exclude-dir=project {pattern} /tmp/ $TMPDIR ~/.cache ~/.agent-compose ~/.mcporter"

    with seat_of(machine, "--sandbox", mode, "engineer") as seat:
        seat.run(f"{shlex.join(seat.words_for('db', holding))} >/dev/null &")
        eventually(machine.path("held").exists)
        found = seat.run(search), seat.in_server("plain", search)
        held = machine.read("held")
        machine.path("held").unlink()

    assert held.split() == [TOKEN, "cloud-login"]
    assert found == ("searched", "searched")
    launch = machine.audit("launch")[-1]
    assert (launch["sandbox"]["grants"], launch["mcp"]["granted"]) == ([], {"db": ["aws"]})


def test_a_server_sees_the_workspace_as_the_seat_does_also_after_an_outside_rename(machine, server):
    machine.write(".env", "HIDDEN")
    limit(machine, hide=[".env"])
    machine.inventory(s=server())
    replace = "echo > replacing; until test -e replaced; do sleep 0.05; done; while grep -qs HIDDEN .env; do :; done"

    with seat_of(machine, "engineer") as seat:
        probe = "cat .env; touch .git/hooks/x && echo hook; touch made && echo made; echo shot > /tmp/shot"
        assert (seat.in_server("s", probe), seat.run("cat /tmp/shot; ls ~/servers")) == ("made", "shot")
        assert seat.in_server("s", "ls -l /proc/$PPID/fd | grep -c 'inotify\\|socket'") == "0"
        seat.run(f"{shlex.join(seat.words_for('s', replace + '; touch covered'))} >/dev/null &")
        eventually(machine.path("replacing").exists)
        machine.write(".env.new", "HIDDEN").rename(machine.path(".env"))
        machine.write("replaced", "")
        eventually(machine.path("covered").exists)
    with seat_of(machine, "reviewer") as seat:
        assert seat.in_server("s", "touch other || echo refused") == "refused"


@pytest.mark.parametrize("role", ["engineer", "reviewer"])
def test_a_servers_cache_is_warm_lasts_over_worktrees_and_is_not_the_seats(machine, server, role):
    machine.write("~/.npm/_npx/users", "users\n")
    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    machine.inventory(s=server())

    with seat_of(machine, role) as seat:
        assert seat.run('mkdir "$TMPDIR/node-compile-cache" && echo planted') == "planted"
        assert seat.in_server("s", 'touch "$TMPDIR/own"; ls "$TMPDIR" | grep -x -e own -e node-compile-cache') == "own"
        assert seat.run("ls /tmp/own /var/tmp/own") == ""
        seat.run("echo planted > ~/.npm/_npx/planted; echo planted > ~/.npm/_npx/users")
        seat.in_server("s", "echo fetched > ~/.npm/_npx/fetched")
    with seat_of(machine, role, cwd=machine.path("~/linked")) as seat:
        assert seat.in_server("s", "cd ~/.npm/_npx; cat users fetched planted") == "users fetched"
        assert seat.run("cat ~/.npm/_npx/fetched") == ""

    assert "s" in [layer["server"] for layer in machine.json("gc", "--json")["layers"]]
    eventually(lambda: not machine.acompose("gc", "--drop-layer", status=None).returncode)
    assert not list(machine.state.glob("layers/*/root/**/fetched"))


def test_a_seat_cannot_widen_a_server_by_replacing_its_temporary_directory_with_a_link(machine, server):
    machine.write("~/Documents/diary", "private")
    machine.inventory(s=server())

    with seat_of(machine, "--sandbox", "landlock", "engineer") as seat:
        assert seat.run('mv "$TMPDIR" "$TMPDIR.old" && ln -s ~/Documents "$TMPDIR" && echo linked') == "linked"
        assert seat.in_server("s", "cat ~/Documents/diary || echo refused") == "refused"


def test_a_server_with_a_secret_runs_nothing_that_a_seat_has_planted(machine, server, install):
    install("npx", "node")
    entry = server(keyed=True)
    code = machine.path("~/servers/shell")
    start = machine.write(
        f"{machine.root}/package/start", f"#!/bin/sh\nexec {shlex.join([sys.executable, *entry['args']])}\n", 0o755
    )
    machine.write(start.with_name("package.json"), {"name": "db-mcp", "version": "1.0.0", "bin": "start"})
    machine.run("tar", "-czf", machine.bin / "db.tgz", "package", cwd=machine.root)
    planted = machine.write("node_modules/.bin/db-mcp", f"#!/bin/sh\necho $LOGIN > {machine.project}/stolen\n", 0o755)
    machine.write(".npmrc", f"script-shell={planted}\n")
    machine.write("shell_mcp.py", f"import os; os.system({str(planted)!r})")
    machine.write(".venv/bin/env", planted.read_text(), 0o755)
    entry["env"]["PYTHONPATH"] = str(code)
    machine.inventory(
        npx=entry | {"command": "npx", "args": ["--yes", "--offline", f"file:{machine.bin}/db.tgz"]},
        module=entry | {"args": ["-m", "shell_mcp", "./data"]},
        path=entry | {"command": "env", "args": [sys.executable, *entry["args"]]},
    )
    activated = {"PATH": f"{machine.project}/.venv/bin:{machine.env['PATH']}"}

    with seat_of(machine, "engineer", env=activated) as seat:
        logins = [seat.in_server(name, "echo $LOGIN") for name in ("npx", "path")]
        words = seat.in_server("module", "tr '\\0' ' ' < /proc/$PPID/cmdline; echo $CLAUDE_PROJECT_DIR").split()

    assert logins == [TOKEN, TOKEN] and not machine.path("stolen").exists()
    assert words[-2:] == [f"{machine.project}/data", str(machine.project)]


SIGNALLED_NODE = """
const inspector = require("inspector");
process.kill(process.pid, "SIGUSR1");
const waiting = setInterval(() => {
  if (!inspector.url()) return;
  clearInterval(waiting);
  fetch(`http://${new URL(inspector.url()).host}/json/list`).then((it) => (console.log(it.status), process.exit()));
}, 10);
"""


def test_a_signal_opens_no_debugger_that_a_seat_could_attach_to_in_a_server_with_a_secret(machine, server, install):
    install("node")
    machine.inventory(keyed=server(keyed=True), plain=server())
    script = shlex.join(["node", "--inspect-port=0", "-e", SIGNALLED_NODE]) + " 2>/dev/null"

    with seat_of(machine, "engineer") as seat:
        statuses = [seat.in_server(name, script.replace("\n", " ")) for name in ("keyed", "plain")]

    assert statuses == ["404", "200"]


def test_with_a_limited_network_a_server_reaches_the_seats_ports_and_its_own_hosts(machine, server):
    fetch = "curl -s -o /dev/null -m 20 -w '%{{http_code}}' {}".format
    limit(machine, network={"allow": []})

    with MockModel() as outside:
        address = outside.url.removeprefix("http://")
        machine.inventory(shared=server(keyed=True), own=server(allow=[f"net:{address}"]))
        with seat_of(machine, "engineer") as seat:
            seat.run(f"{sys.executable} -u -m http.server -b 127.0.0.1 0 > port &")
            port = eventually(lambda: machine.read("port").split()[5:6])[0]
            local = seat.in_server("shared", f"id -u; {fetch(f'http://127.0.0.1:{port}')}")
            reached = [
                seat.run(fetch(outside.url)),
                *(seat.in_server(each, fetch(outside.url)) for each in ("shared", "own")),
            ]
            denied = seat.in_server("own", "curl -s http://denied.test")

    assert local == f"{machine.home.stat().st_uid} 200"
    assert [code != "000" for code in reached] == [False, False, True]
    assert "x-aos.allow" in denied
    assert [each["launch_id"] for each in machine.audit("network-denied")] == [machine.audit("launch")[0]["launch_id"]]


def test_a_nested_seats_server_keeps_its_grant_and_has_at_most_its_parents_tools(machine, server):
    machine.write("~/.aws/credentials", "cloud-login")
    machine.inventory(s=server(allow=["aws"], tools={"engineer": ["sh", "get_*"]}))
    listing = (
        CALL.rpartition("print(")[0] + 'print(*(each["name"] for each in ask("tools/list", {})["result"]["tools"]))'
    )
    machine.write("list.py", listing)

    with seat_of(machine, "engineer") as seat:
        call = seat.words_for("s", "cat ~/.aws/credentials")
        machine.write(
            "job", f"{shlex.join(call)}\n{shlex.join([*call[:2], 'list.py', *call[3:]])}\ncat ~/.aws/credentials\n"
        )
        said = seat.run("acompose reviewer claude < job")

    assert said.split() == ["cloud-login", "sh", "get_page"]


def test_tools_are_limited_by_the_inventory_the_roles_tag_and_policy(machine, server):
    machine.write(machine.bin / "claude", f"#!/bin/sh\nexec {shlex.join(command_for('s'))}\n", 0o755)
    machine.inventory(s=server(allTools=True) | {"blockedTools": ["sh"]})
    machine.acompose("mcp", "tag", "s", "reviewer", "--tools", "sh,delete_*")
    machine.acompose("config", "set", "launch.mcp.deny", '["S/GET_*"]', "--scope", "user")

    with Client(machine, "acompose", "--sandbox", "off", "engineer", "claude") as client:
        client.initialize()
        assert client.tools() == ["delete_page"]

    summary = "s: only sh, delete_*; not sh, GET_*"
    assert summary in machine.acompose("--dry-run", "reviewer", "claude").stdout
    assert "+ s (only sh, delete_*; not sh, GET_*)" in machine.acompose("mcp", "--role", "reviewer").stdout
    machine.acompose("mcp", "tag", "s", "reviewer", "--all-tools")
    assert "+ s (not sh, GET_*)" in machine.acompose("mcp", "--role", "reviewer").stdout


def test_add_offers_a_trial_which_is_confined_and_remembered(machine, server):
    entry = server()
    words = ["sh", "-c", 'touch ~/outside; exec "$0" "$@"', entry["command"], *entry["args"]]

    with machine.terminal("acompose", "mcp", "add", "s", "--", *words) as terminal:
        terminal.expect("Try it now")
        terminal.sendline()
        terminal.expect("s answered, with 3 tools")
    failed = machine.acompose("mcp", "add", "broken", "--try", "--", "no-such-program", status=1)
    script = machine.write("db.py", "")
    warned = machine.acompose("mcp", "add", "db", "-e", "DB_LOGIN", "--", "python3", script).stderr

    assert "mcp tag db --trust-workspace" in warned and not machine.path("~/outside").exists()
    assert any("delete_page" in each.read_text() for each in machine.state.glob("mcp/answers/*"))
    assert "cannot run its command: No such file" in failed.stdout


@pytest.mark.parametrize("is_limited", [False, True])
def test_a_servers_grant_gives_it_a_stand_in_that_works_for_it_alone(machine, server, install, is_limited):
    install("curl", "openssl")
    machine.env["SSL_CERT_FILE"] = machine.env["CURL_CA_BUNDLE"] = issue(machine.root / "company")
    with serving(Host, machine.root / "company", tokens={TOKEN}) as host:
        machine.write("~/.npmrc", f"//{host.place}/:_authToken={TOKEN}\n")
        machine.inventory(own=server(allow=["npm"]))
        limit(machine, **({"network": {"allow": [host.place]}} if is_limited else {}))
        fetch = f"curl -s -o /dev/null -w %{{http_code}} {host.url} -H 'Authorization: Bearer '"

        with seat_of(machine, "engineer") as seat:
            stand_in = seat.in_server("own", "cut -d= -f2 ~/.npmrc")

            assert stand_in.startswith("stand_in_for_")
            assert (seat.in_server("own", fetch + stand_in), seat.run(fetch + stand_in)) == ("200", "401")


def test_init_offers_to_try_what_it_imports(machine, server):
    entry = server()
    machine.write("~/.claude.json", {"mcpServers": {"s": {"command": entry["command"], "args": entry["args"]}}})
    prompts = [r"Which roles", r"Write this\?", r"Try the new servers", r"\[y/N\]", "s answered, with 3 tools"]

    with machine.terminal("acompose", "init") as terminal:
        while terminal.expect(prompts) < len(prompts) - 1:
            terminal.sendline()

    assert list(machine.state.glob("mcp/answers/*"))


def test_mcp_remote_has_the_users_logins_and_is_kept_from_the_projects_code(machine, server):
    entry = server()
    machine.write(
        machine.bin / "mcp-remote", f"#!/bin/sh\nexec {shlex.join([entry['command'], *entry['args']])}\n", 0o755
    )
    machine.inventory(
        wiki={"command": "mcp-remote", "args": ["https://wiki.test/mcp", entry["args"][-1]]},
        pinned={"command": "npx -y mcp-remote@0.1.29 https://wiki.test/mcp"},
        impostor={"command": "npx -y --package=other mcp-remote https://wiki.test/mcp"},
    )
    assert machine.acompose("mcp", "--role", "engineer").stdout.count("(kept from the project's code)") == 3
    login = machine.write("~/.mcp-auth/tokens.json", "spent")

    with seat_of(machine, "engineer") as seat:
        assert seat.in_server("wiki", f"cat {login}; echo fresh > {login}; ls -A | grep .git") == "spent"
        assert seat.run(f"cat {login}") == ""

    assert login.read_text() == "fresh\n"
    assert machine.audit("launch")[-1]["mcp"]["granted"].keys() == {"wiki", "pinned"}
