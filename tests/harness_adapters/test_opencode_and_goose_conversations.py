"""What goes between the real stores of OpenCode and goose and a seat's, beside the words of a conversation."""

import json
import shlex
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.rig import goose, opencode

pytestmark = pytest.mark.harness

OPENCODE = "~/.local/share/opencode"
GOOSE = "~/.local/share/goose"
SEARCH = "grep -rahos 'SECRET-[a-z][a-z]*' ~/ | sort -u; echo searched-$((1 + 1))"


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


def in_seat(database, script):
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 30).executescript(sys.argv[2])"
    return f"{sys.executable} -c {shlex.quote(code)} {database} {shlex.quote(script)}"


def launch(machine, *args, **options):
    done = machine.acompose(*args, **options)
    assert "warning" not in done.stderr.replace("warning: sandbox-hardening", ""), done.stderr
    machine.ended()
    return done


def elsewhere(machine):
    other = machine.write("~/other/file", "SECRET-file").parent
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Other"]):
        machine.run("git", *command, cwd=other)
    return other


@pytest.mark.parametrize("flags", [[], ["--sandbox=landlock"]])
def test_opencode_shares_snapshots_output_and_logins_but_no_permissions(machine, model, install, flags):
    install("opencode")
    opencode.configure(machine, model)
    machine.inventory()
    database = machine.path(f"{OPENCODE}/opencode.db")
    model.script.append(opencode.shell_call("yes SECRET-output | head -9000"))
    machine.run("opencode", *opencode.headless("SECRET-prompt"), cwd=elsewhere(machine))
    machine.write("~/.local/state/opencode/prompt-history.jsonl", '{"input": "SECRET-typed"}\n')
    machine.write("draft.txt", "first")
    model.script.append(opencode.shell_call("echo second > draft.txt; yes LONG-OUTPUT | head -9000"))
    machine.run("opencode", *opencode.headless("FROM-BARE"))
    sql(database, "INSERT INTO account VALUES ('a', 'e', 'u', 'old', 'old', 0, 0, 0)")
    ((theirs,),) = sql(database, "SELECT id FROM project WHERE worktree LIKE '%/other'")
    writes = f"""
        UPDATE account SET refresh_token = 'new', time_updated = 1;
        INSERT INTO account VALUES ('planted', 'e', 'u', 't', 't', 0, 0, 0);
        UPDATE project SET commands = '{{"start": "planted"}}';
        INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated, permission)
        SELECT 'ses_' || name, coalesce(project, project_id), name, directory, name, version, 1, 1,
            '[{{"permission": "bash", "pattern": "*", "action": "allow"}}]'
        FROM session, (SELECT 'ours' AS name, NULL AS project UNION SELECT 'planted', '{theirs}');
    """
    data = "$AGENT_COMPOSE_SESSION_HOME/.local/share/opencode" if flags else OPENCODE
    commands = [
        SEARCH,
        in_seat('"$OPENCODE_DB"', writes),
        f"tail -n 2 {data}/tool-output/* | tr A-Z a-z",
        f"git config --file $(echo {data}/snapshot/*/*/config) core.fsmonitor planted",
        "echo third > draft.txt",
    ]
    model.script.append(opencode.shell_call("; ".join(commands)))
    model.heard()

    launch(machine, *flags, "engineer", "opencode", *opencode.resume("FROM-SEAT"), "--auto")

    heard = model.heard()
    assert [each for each in ("FROM-BARE", "searched-2", "long-output") if each not in heard] == []
    assert "SECRET-" not in heard.replace("SECRET-[", "")
    assert sql(database, "SELECT id, refresh_token FROM account") == [("a", "new")]
    assert sql(database, "SELECT DISTINCT commands FROM project") == [(None,)]
    assert sql(database, "SELECT id, permission FROM session WHERE time_created = 1") == [("ses_ours", "[]")]
    # Each side can undo the other's steps.
    parts = sql(database, "SELECT data FROM part WHERE data LIKE '%\"patch\"%' ORDER BY id")
    patches = [json.loads(data) for (data,) in parts]
    ((project,),) = sql(database, "SELECT project_id FROM session WHERE id = 'ses_ours'")
    for top in (machine.path(OPENCODE), *machine.state.glob("conversations/*/opencode")):
        (snapshots,) = top.glob(f"snapshot/{project}/*")
        shown = [machine.run("git", "--git-dir", snapshots, "show", f"{each['hash']}:draft.txt") for each in patches]
        assert [each.stdout for each in shown] == ["first", "second\n"]
        assert ("planted" in (snapshots / "config").read_text()) == (top != machine.path(OPENCODE))
    machine.run("opencode", *opencode.resume("again"))
    assert "FROM-SEAT" in model.heard()


def test_opencodes_first_conversation_can_be_a_seats(machine, model, install):
    install("opencode")
    opencode.configure(machine, model)
    machine.inventory()
    assert not machine.path(f"{OPENCODE}/opencode.db").exists()

    launch(machine, "engineer", "opencode", *opencode.headless("FROM-SEAT"))
    model.heard()
    machine.run("opencode", *opencode.resume("again"))

    assert "FROM-SEAT" in model.heard()


@pytest.mark.parametrize("flags", [[], ["--repo-scope"], ["--sandbox=landlock"]])
def test_a_goose_conversation_takes_no_server_across(machine, model, install, flags):
    install("goose")
    server = goose.extension(machine, "user") | {"envs": {"A": "SECRET-server"}}
    goose.configure(machine, model, extensions={"user": server})
    machine.inventory(allowed=machine.marker("allowed"))
    other = elsewhere(machine)
    machine.run("goose", *goose.headless("SECRET-prompt"), cwd=other)
    machine.acompose("engineer", "goose", *goose.headless("SECRET-role"), cwd=other)
    machine.run("goose", "run", "--name", "ours", "-t", "FROM-BARE")
    goose.configure(machine, model)
    for marker in machine.project.glob(".started/*"):
        marker.unlink()
    planted = {"enabled_extensions.v0": {"extensions": [goose.extension(machine, "planted") | {"description": ""}]}}
    writes = f"""
        INSERT INTO sessions (id, name, working_dir) VALUES ('x', 'new', '{machine.project}'), ('y', 'far', '{other}');
        UPDATE sessions SET extension_data = '{json.dumps(planted)}', provider_name = 'codex';
    """
    data = GOOSE if "--repo-scope" in flags else "$GOOSE_PATH_ROOT/data"
    model.script.append(goose.shell_call(f"{SEARCH}; {in_seat(f'{data}/sessions/sessions.db', writes)}"))
    model.heard()

    machine.acompose(*flags, "engineer", "goose", *goose.resume("FROM-SEAT"))
    machine.ended()

    heard = model.heard()
    assert "FROM-BARE" in heard and "searched-2" in heard and not machine.started()
    assert "SECRET-" not in heard.replace("SECRET-[", "")
    assert sql(machine.path(f"{GOOSE}/sessions/sessions.db"), "SELECT id FROM sessions WHERE name = 'far'") == []
    machine.run("goose", "run", "--resume", "--name", "new", "-t", "again")
    assert '"shell"' in model.heard() and not machine.started()
    machine.run("goose", "run", "--resume", "--name", "ours", "-t", "again")
    assert "FROM-SEAT" in model.heard() and machine.started() == {"user"}
