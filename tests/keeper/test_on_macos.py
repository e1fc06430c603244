"""The keeper's work on macOS, with none of Linux's calls. `tests/rig/mac.py` says how that runs here."""

import json
import socket

import pytest

from tests.rig.git_servers import GitServers
from tests.rig.mac import Mac
from tests.rig.mock_model import replying_only_when
from tests.rig.tmux import commit
from tests.sandbox.probes import python, set_rules


@pytest.fixture
def mac(machine):
    yield Mac(machine)
    machine.all_ended()
    logged = [json.loads(line) for log in machine.state.glob("diagnostics/*") for line in log.read_text().splitlines()]
    assert [each for each in logged if each["level"] == "error" and each["part"] != "planner"] == []


@pytest.mark.parametrize(("mode", "told"), [("auto", 3), ("off", 3), ("auto", None)])
def test_the_end_of_a_seat_is_recorded_and_its_work_undone(machine, mac, mode, told):
    machine.env["RIG_STATUS_IS_THE_PARENTS"] = None if told else "1"
    machine.write("notes", "mine")
    script = "rm notes; until test -e ~/.agent-compose/running/*.keeper; do sleep 0.01; done; exit 3"

    machine.acompose("--sandbox", mode, "engineer", "shell", "-c", script, status=3)

    assert machine.ended()["exit_code"] == told and len(mac.profiles()) == (mode == "auto")
    machine.acompose("undo", "--yes")
    assert machine.read("notes") == "mine"


def test_a_redirection_of_git_is_set_aside_though_the_seat_has_shut_its_directory(machine, mac):
    script = "git init -q sub; echo .. > sub/.git/commondir; chmod 500 sub/.git"

    machine.acompose("engineer", "shell", "-c", script)

    machine.ended()
    assert not machine.path("sub/.git/commondir").exists()


def test_a_nested_launch_gc_and_ps_work_and_doctor_gives_no_advice_for_linux(machine, mac):
    machine.acompose("engineer", "shell", "-c", "acompose engineer shell -c 'touch nested'")
    machine.all_ended()
    assert machine.path("nested").exists() and len(machine.audit("launch")) == 2

    said = machine.acompose("doctor", status=None).stdout

    assert "seatbelt" in said and "bubblewrap" not in said
    machine.acompose("gc")
    assert machine.json("ps", "--all", "--json")


def listening(address):
    return socket.create_server((address, 0))


def test_a_limited_network_has_only_the_proxy_and_a_live_grant_opens_a_host(machine, mac, started):
    with listening("127.0.0.1") as listed, listening("127.0.0.2") as other, listening("127.0.0.1") as free:
        ports = [each.getsockname()[1] for each in (listed, other)]
        host = f"127.0.0.2:{ports[1]}"
        set_rules(machine, network={"allow": [f"localhost:{ports[0]}"]}, allow=[f"port:{free.getsockname()[1]}"])
        running = started()
        fetch = """import os, socket, sys
proxy = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rpartition(":")[2])))
proxy.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n".encode())
sys.exit(b" 200 " not in proxy.recv(99))"""
        assert running.can('echo "${https_proxy##*:} $MAVEN_OPTS" > proxy')
        port, options = machine.read("proxy").split(" ", 1)
        (profile,) = mac.profiles()

        assert [profile.connects(f"localhost:{each}") for each in (port, *ports)] == [True, True, False]
        assert not profile.connects("example.com:443") and not profile.connects("/private/var/run/mDNSResponder")
        assert not profile.looks_up("com.apple.dnssd.service") and not profile.looks_up("com.apple.trustd.agent")
        assert profile.allows("network-bind", address=f"localhost:{free.getsockname()[1]}")
        assert f"https.proxyPort={port} " in options
        assert not running.can(f"{python(fetch)} {host}")
        assert running.can(f"acompose ask net:{host} --why test")
        machine.acompose("allow", f"net:{host}")
        assert running.can(f"{python(fetch)} {host}")
        assert "cannot change the ports" in machine.acompose("allow", f"net:localhost:{ports[1]}", status=1).stderr
        assert "cannot change the files" in machine.acompose("allow", "~/Documents", status=1).stderr
        running.end()


def test_stand_ins_for_tokens_work_and_are_refused_on_a_limited_network(machine, mac):
    set_rules(machine, secrets={"GITHUB_TOKEN": ["api.invalid"]})
    assert "stand_in_for_" in machine.acompose("engineer", "shell", "-c", "echo $GITHUB_TOKEN").stdout

    set_rules(machine, secrets={"GITHUB_TOKEN": ["api.invalid"]}, network={"allow": ["api.invalid"]})

    assert "together with stand-ins" in machine.acompose("engineer", "shell", status=1).stderr


def test_the_keeper_pushes_for_a_seat_that_can_reach_no_key(machine, mac, started):
    with GitServers(machine) as servers:
        servers.create()
        machine.run("sh", "-ec", f"git remote add origin {servers.url('ssh')}; git pull -q origin main")
        running, push = started(), "git push -q origin HEAD:topic"
        assert running.can("git commit -q --allow-empty -m Mine; echo ${AGENT_COMPOSE_KEEPER#*:} > directory")
        assert not running.can(push)

        machine.acompose("allow", "push")

        assert running.can(push)
        running.end()
        assert servers.git("log", "-1", "--format=%s", "topic") == "Mine"
    (profile,), directory = mac.profiles(), machine.read("directory").strip()
    assert profile.connects(f"{directory}/keeper") and not profile.reads(machine.path("~/.ssh/id_ed25519"))
    assert not profile.connects(machine.state / "seats/another/keeper")


@pytest.mark.harness
@pytest.mark.parametrize("name", ["claude"])
def test_a_harness_gets_its_server_from_the_gateway_in_a_sandbox_of_its_own(machine, mac, model, name, rig):
    machine.inventory(keyed=machine.marker("keyed") | {"x-aos": {"allow": ["aws"]}})
    machine.write("~/.local/bin/sandbox-exec", '#!/bin/sh\nshift 3\nexec "$@"\n', 0o755)
    machine.env["PATH"] += f":{machine.home}/.local/bin"
    set_rules(machine, network={"allow": [model.url.removeprefix("http://")]})
    model.script.append(rig.shell_call('echo "$AGENT_COMPOSE_GATEWAY" > gateway'))

    with replying_only_when(model, machine.started):
        machine.acompose("engineer", name, *rig.UNCONFINED, *rig.headless("hi"))

    seat, server = mac.profiles()
    login = machine.path("~/.aws/credentials")
    assert server.reads(login) and not seat.reads(login) and not server.connects("example.com:443")
    assert seat.connects(machine.read("gateway").strip().partition(":")[2])


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
def test_ours_takes_the_place_of_a_harnesss_own_sandbox_and_closes_the_network(machine, mac, model, name, rig):
    model.script.append(rig.shell_call("touch inside"))

    machine.acompose("engineer", name, "-c", "sandbox_mode=workspace-write", *rig.headless("hi"))

    (profile,) = mac.profiles()
    assert machine.path("inside").exists() and profile.writes(machine.path("inside"))
    assert not profile.reads(machine.path("~/.ssh/id_ed25519")) and not profile.connects("example.com:443")
    assert profile.connects(f"localhost:{model.server_address[1]}")


def test_a_seat_dispatches_a_child_that_can_change_only_its_own_worktree(machine, mac):
    machine.inventory()
    machine.write(machine.bin / "claude", "#!/bin/sh\ngit commit -q --allow-empty -m Child\n", 0o755)
    row = {"binary": "claude", "args": "-p"}
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "claude", **row}]})
    machine.write("docs/agents/agent-cli.md", {"selected": "claude", **row})
    machine.write("todo", "Work")
    commit(machine)

    machine.acompose("engineer", "shell", "-c", "acompose dispatch --name task --prompt-file todo --wait")

    machine.all_ended()
    launch = machine.audit("launch")[-1]
    child = mac.profile(launch["pid"])
    assert machine.run("git", "log", "-1", "--format=%s", "task").stdout == "Child\n"
    assert child.writes(f"{launch['cwd']}/new") and child.reads(machine.path(".git/HEAD"))
    assert not any(child.writes(machine.path(each)) for each in ("new", ".git/refs/heads/main", ".git/objects/new"))
