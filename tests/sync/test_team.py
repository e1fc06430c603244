"""A machine that has joined a team."""

import json
import os
import re
import time

from supervisor.storage.recorder import Recorder
from supervisor.sync.reports import load_progress, send_records
from tests.audit.ledger import Ledger
from tests.rig.server import Server
from tests.rig.team import publish, settle

ORG = "~/.oxagen/managed.json"
LAUNCH = ("engineer", "shell", "-c", "true")


def link_for(server, name):
    with server.accounts() as accounts:
        return accounts.sign_in_link(accounts.add_user(name, admin=False))


def age(machine, hours):
    os.utime(machine.state / "team/pulled", (time.time() - hours * 3600,) * 2)


def test_the_orgs_roles_skills_and_servers_join_the_users_own(machine, server, admin):
    first, wiki = publish(machine), machine.marker("wiki", "auditor")
    wiki["env"] = {"WIKI_TOKEN": "${WIKI_TOKEN}"}
    org = {"launch": {"roles": ["auditor", "mine"]}, "team": {"packages": [first], "mcpServers": {"wiki": wiki}}}
    machine.acompose("role", "new", "mine", "--purpose", "My own.")
    machine.acompose("role", "new", "auditor", "--purpose", "My own too.")
    inventory = machine.inventory(own=machine.marker("own")).read_bytes()
    admin.save("/api/org", {**org, "launch": {}})
    link = link_for(server, "José García")

    shown = machine.acompose("join", link, status=1)
    assert "as José García" in shown.stdout and first["url"] in shown.stdout and "--yes" in shown.stderr
    assert not machine.path(ORG).exists() and "no server yet" in machine.acompose("config", "pull", status=2).stderr
    machine.write(ORG, {"mine": 1})
    joined = machine.acompose("join", link, "--yes").stdout
    assert "a copy is in" in joined and "$WIKI_TOKEN is not set; export that variable" in joined
    assert re.findall("the org's (.*) is used in place of yours", joined) == ["role auditor"]
    assert "your org's server" in machine.acompose("mcp", "remove", "wiki", status=1).stderr
    admin.save("/api/org", org)

    def seat():
        described = machine.json("mcp", "list", "--role", "auditor", "--json")
        bundle = machine.json("bundle", "materialize", "--role", "auditor", "--harness", "claude")["bundle"]
        return described["selected"], machine.run("grep", "-rh", "", bundle).stdout

    def trouble():
        (reported,) = (each for each in admin.get("/api/machines").json() if each["owner"] == "José García")
        return reported["trouble"]

    servers, role = seat()
    assert "wiki runs" in joined and servers == ["own", "wiki"] and "Both sides must agree." in role
    assert machine.path("~/.mcporter/mcporter.json").read_bytes() == inventory

    # A new command waits for approval, and a package that cannot be fetched leaves the last one.
    org["team"] = {"packages": [publish(machine, role="auditor", briefing="Recount.")], "mcpServers": {"wiki": wiki}}
    wiki["args"].append("--changed")
    admin.save("/api/org", org)
    (machine.root / "org-roles").rename(machine.root / "gone")
    assert "packages stay as they were" in machine.acompose("config", "pull", status=1).stderr
    assert "the policy is current, but" in machine.acompose("config", "pull", status=1).stdout
    assert "packages were not fetched" in machine.acompose("clerk", "shell", status=1).stderr
    settle(machine)
    servers, role = seat()
    assert servers == ["own"] and "Count every coin" in role and "auditor" in machine.read(ORG)
    assert trouble() == "It could not fetch the packages. Not approved yet: wiki"
    (machine.root / "gone").rename(machine.root / "org-roles")
    assert "run agent-compose trust" in machine.acompose("config", "pull").stderr
    assert "--changed" in machine.acompose("trust", "--yes").stdout
    servers, role = seat()
    assert servers == ["own", "wiki"] and "Recount." in role
    assert machine.acompose("auditer", "shell", status=1).stderr.strip().endswith("choose from: auditor, mine")

    settle(machine)
    machine.acompose("join", "--leave")
    assert "My own too." in machine.acompose("role", "list").stdout and not machine.path(ORG).exists()
    assert trouble() == "It has left the team"


def test_launches_work_and_reports_wait_while_the_server_is_down(machine):
    with Server(type(machine)(machine.root / "host")) as server:
        admin = server.client("admin")
        admin.save("/api/org", {"team": {"report": True}})
        Ledger(machine.state).add("before-joining")
        machine.acompose("config", "pull", "--server", server.url, "--login", input=server.token("member"))
        server.kill()

        machine.acompose("engineer", "shell", "-c", "exit 3 # the prompt", status=3)
        machine.ended()
        for number in range(1100):
            Ledger(machine.state).add("many", "mcp-call", tool=f"tool-{number}")
        settle(machine)
        said = machine.acompose("doctor", status=None).stdout
        assert "background failed: cannot reach" in said and "fix: check that it is running" in said
        server.start()
        machine.acompose("nobody", "shell", status=1)
        settle(machine)

        def stored():
            ids = [each["launch_id"] for each in admin.get("/api/seats").json()["seats"]]
            return {each: admin.get(f"/api/seats/{each}").json() for each in ids}

        first = stored()
        assert sum(len(each["records"]) + each["left_out"] for each in first.values()) == len(machine.audit()) - 1
        assert first[machine.audit("launch")[-1]["launch_id"]]["seat"]["problems"] == {"failed": ["exit 3"]}
        assert "before-joining" not in first and "the prompt" not in json.dumps(first)

        # As if the acknowledgements had been lost.
        next(machine.state.glob("team/reported-*")).unlink()
        with machine.terminal("acompose", "--no-pause", *LAUNCH) as terminal:
            terminal.expect(f"reports.*audit records go to {server.url}")
            terminal.read()
        machine.ended()
        settle(machine)
        last = stored()
        assert {key: last[key] for key in first} == first and len(last) == len(first) + 1
        assert not (machine.state / "team/trouble").exists()


def test_the_policy_is_pulled_after_a_launch_restored_when_altered_and_refused_when_old(machine, server, admin):
    org = {"launch": {"harnesses": ["shell"]}, "team": {"maxAgeHours": 2}}
    admin.save("/api/org", org)
    machine.acompose("join", server.url, "--yes", input=server.token("fresh"))
    machine.acompose(*LAUNCH)
    settle(machine)
    admin.save("/api/org", newer := {**org, "vision": {"statement": "Newer"}})
    machine.acompose(*LAUNCH)
    settle(machine)
    assert "Newer" not in machine.read(ORG)

    age(machine, 1)
    machine.acompose(*LAUNCH)
    settle(machine)
    assert json.loads(machine.read(ORG)) == newer and not server.client("fresh").get("/api/seats").json()["seats"]

    machine.path(ORG).unlink()
    assert "managed.json is missing" in machine.acompose("doctor", status=1).stdout
    assert re.search(
        "(?s)was restored.*does not list 'claude'", machine.acompose("engineer", "claude", status=1).stderr
    )
    settle(machine)
    machine.write(ORG, {"mine": 1})
    assert "was restored" in machine.acompose(*LAUNCH).stderr and json.loads(machine.read(ORG)) == newer
    assert ["mine" in path.read_text() for path in machine.state.glob("sync/managed-*")] == [True]

    for _ in range(2):
        assert "was restored" not in machine.acompose(*LAUNCH).stderr
        settle(machine)
    assert machine.audit("launch")[-1]["warm"]
    age(machine, 3)
    assert "over 2 hours ago (team.maxAgeHours)" in machine.acompose(*LAUNCH, status=1).stderr
    settle(machine)
    machine.acompose(*LAUNCH)
    settle(machine)
    assert machine.audit("launch")[-1]["warm"]


def test_records_that_wait_outlast_gc_and_a_rotation_of_the_log(machine, server, admin):
    admin.save("/api/org", {"team": {"report": True}})
    machine.acompose("config", "pull", "--server", server.url, "--login", input=server.token("rotated"))
    ledger, member = Ledger(machine.state), server.client("rotated")
    old = ledger.add("old", day="2020-01-01")
    for name, suffix in (("renamed", ".1"), ("compressed", "-20300101")):
        log = ledger.add(name)
        log = log.rename(f"{log}{suffix}")
    machine.run("gzip", log)
    ledger.add("live")
    machine.write(f"{log}-unfinished.gz", machine.path(f"{log}.gz").read_bytes()[:40])

    machine.acompose("gc", "--keep-audit-days", "1")
    assert old.exists()
    machine.acompose("nobody", "shell", status=1)
    settle(machine)

    sent = [each["launch_id"] for each in member.get("/api/seats").json()["seats"]]
    assert sent[1:] == ["live", "compressed", "renamed", "old"] and not (machine.state / "team/trouble").exists()
    (progress,) = machine.state.glob("team/reported-*")
    again = []
    list(
        send_records(
            Recorder(machine.environment(), machine.project),
            None,
            load_progress(progress.read_bytes()),
            again.append,
            print,
        )
    )
    assert not again
    machine.acompose("gc", "--keep-audit-days", "1")
    assert not old.exists()


def test_a_prompt_or_a_secret_in_the_wrong_place_is_neither_logged_nor_reported(machine, server, admin):
    admin.save("/api/org", {"team": {"report": True}})
    machine.acompose("config", "pull", "--server", server.url, "--login", input=server.token("hasty"))
    mistakes = [
        ("merge with Zebra's bank", "shell"),
        ("--allow", "net:https://me:Zebra@example.invalid", *LAUNCH),
        ("compose", "--", "TOKEN=Zebra", "true"),
    ]
    for words in mistakes:
        assert "Zebra" in machine.acompose(*words, status=1).stderr
    machine.acompose("engineer", "shell", "-c", "acompose 'buy Zebra now' shell", status=1)
    machine.ended()
    settle(machine)

    reported = server.client("hasty").get("/api/seats?outcome=refused").json()["seats"]
    assert len(reported) == 4 and "zebra" not in json.dumps([reported, machine.audit()]).lower()
    assert "unknown role '...'; choose from: engineer" in reported[-1]["problems"]["refused"][0]
