"""The inputs that commands grow with, and the cases to run on each.

A scene is a function that builds one such input. Its cases run in order on the same two machines, so one may use
what an earlier one made. In a case, `{run}` counts its runs, `{n}` is the size and `{last}` is one less.
A scene may return more such values. `TAB` stands for pressing that key after the words that follow it.
"""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing

from benchmarks.bench import TRUE
from benchmarks.commands.runs import Case, after_a_tab, from_a_seat, until_it_answers, until_it_draws
from benchmarks.config import CONFIG, FILE
from supervisor.base.plans import ANSWER
from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database
from tests.audit.ledger import Ledger, line
from tests.audit.test_export import Collector
from tests.rig.provider import REQUEST, SKILLS, with_provider
from tests.rig.server import Server
from tests.rig.tmux import commit


def skills(machine, n, stack):
    with_provider(machine, n)
    bundles = {}
    for name in ("other", "bundle"):
        machine.skill(SKILLS, f"skill-{n - 1}", f"For the {name}.")
        bundles[name] = machine.json("bundle", "materialize", "--role=engineer", "--harness=claude")["bundle"]
    seat = machine.acompose("--sandbox=off", "engineer", "shell", "-c", "echo $AGENT_COMPOSE_SEAT").stdout.strip()
    machine.env["AGENT_COMPOSE_SEAT"] = seat
    return bundles | {"request": machine.path(REQUEST), "skills": n + 5, "files": n + 6}


def make_a_target(machine, n, run):
    machine.path(f"~/copy-{run}").mkdir()


def edit_a_skill(machine, n, run):
    machine.skill(SKILLS, "skill-7", f"Edit {time.time_ns()}.")


def roles(machine, n, stack):
    machine.write("~/.agent-compose/roster/overlay.yaml", "layers_over: core\n")
    for number in range(n):
        text = f"role: role-{number}\npurpose: Do job {number}.\npersonalities: [practical]\n"
        machine.write(f"~/.agent-compose/roster/data/role-role-{number}/role.yaml", text)
        machine.skill("~/.agent-compose/roster/data", f"role-role-{number}", "Work with care.\n" * 20)


def edit_a_role(machine, n, run):
    machine.write("~/.agent-compose/roster/data/role-role-0/role.yaml", f"role: role-0\npurpose: Edit {run}.\n")


def sources(machine, n, stack):
    paths = [str(machine.write(f"~/notes/{each}.md", f"# Note {each}\n\n" + "Take care.\n" * 40)) for each in range(n)]
    machine.write("~/.agent-compose/agent-compose.yaml", {"sources": paths})


def edit_a_source(machine, n, run):
    machine.write("~/notes/0.md", f"Edit {run}.\n")


def servers(machine, n, stack):
    found = {f"server-{number}": {"command": TRUE, "args": ["--port", str(number)]} for number in range(n)}
    machine.write("~/.claude.json", {"mcpServers": found})


def no_inventory(machine, n, run):
    machine.path("~/.mcporter/mcporter.json").unlink()


def add_a_real_server(machine, n, run):
    machine.acompose("mcp", "add", f"real-{run}", "--", sys.executable, *machine.marker("real")["args"])


def items(machine, n, stack):
    rules = [{"id": f"rule-{each}", "kind": "rule", "text": f"Rule {each}.", "origin": "manual"} for each in range(n)]
    machine.write(FILE, CONFIG | {"languages": {"python": {"items": rules}}})
    server = stack.enter_context(Server(machine))
    machine.env["AGENT_COMPOSE_TOKEN"] = server.token("ada", admin=True)
    machine.acompose("config", "push", "--server", server.url)


def edit_the_config(machine, n, run):
    machine.write(FILE, json.loads(machine.read(FILE)) | {"vision": {"statement": f"Edit {run}."}})


def never_pulled(machine, n, run):
    machine.write(FILE, {"workspace": CONFIG["workspace"]})
    shutil.rmtree(machine.state / "sync")


def conventions(machine, n, stack):
    machine.write("AGENTS.md", "# Conventions\n\n" + "".join(f"- Always follow rule {each}.\n" for each in range(n)))
    machine.write("package.json", {"scripts": {f"task-{each}": "true" for each in range(n // 10)} | {"test": "jest"}})


def no_config(machine, n, run):
    machine.path(FILE).unlink(missing_ok=True)


def paths(machine, n, stack):
    for number in range(n):
        machine.write(f"~/data/{number}/file", "")
        machine.write(f"private/{number}/file", "")
    reach = {"allow": [f"~/data/{each}" for each in range(n)], "hide": [f"private/{each}" for each in range(n)]}
    machine.write(FILE, {"launch": {"sandbox": reach}})


def untrusted(machine, n, run):
    (machine.state / "trust.json").unlink(missing_ok=True)


def proposals(machine, n, stack):
    call = {"vision": {"statement": "Sell socks."}, "reason": "You said so."}
    machine.acompose("settings", "--tool", "propose_vision", json.dumps(call))
    (first,) = machine.state.glob("proposals/*.json")
    for number in range(n - 1):
        decided = json.loads(first.read_text()) | {"id": f"old-{number + 1}", "status": "rejected"}
        machine.write(first.with_stem(decided["id"]), decided)


def agents(machine, n, stack):
    table = "".join(f"  - {{name: agent-{each}, binary: claude, args: -p, description: Any}}\n" for each in range(n))
    machine.write("~/.agent-compose/agents-seed.md", f"```yaml\nagents:\n{table}```\n")


def worktrees(machine, n, stack):
    for number in range(100):
        machine.write(f"src/{number}.py", f"VALUE = {number}\n")
    commit(machine)
    for number in range(n):
        machine.acompose("worktree", "create", f"task-{number}")


def files(machine, n, stack):
    for number in range(n):
        machine.write(f"src/{number % 50}/{number}.py", f"VALUE = {number}\n")
    machine.acompose("config", "set", "commands.test", "test -f changed-0/0.py")
    commit(machine)


def change_a_tenth(machine, n, run):
    machine.acompose("worktree", "create", f"task-{run}")
    (worktree,) = (each["path"] for each in machine.json("worktree", "list", "--json") if each["name"] == f"task-{run}")
    for number in range(n // 10):
        machine.write(f"{worktree}/changed-{run}/{number}.py", f"VALUE = {number}\n")
    machine.run("sh", "-c", 'cd "$1" && git add . && git commit -qm Change', "sh", worktree)


def plans(machine, n, stack):
    with_provider(machine, 100)
    machine.acompose("--sandbox=off", "engineer", "claude")
    machine.ended()
    (folder,) = machine.state.glob("plans/*")
    for number in range(n):
        shutil.copytree(folder, folder.with_name(f"copy-{number}"))


def outdate_half(machine, n, run):
    for number in range(n // 2):
        machine.write(machine.state / f"plans/old-{number}/{ANSWER}", "")
        machine.skill(machine.state / f"bundles/old-{number}/skills", "skill")


def seats(machine, n, stack):
    for number in range(n):
        process = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(process.kill)
        Ledger(machine.state).add(f"{number:016x}", pid=process.pid, role=f"role-{number}")


def records(machine, n, stack):
    Ledger(machine.state).append(b"".join(line(f"{number:016x}") for number in range(n)))
    collector = stack.enter_context(Collector())
    threading.Thread(target=collector.serve_forever).start()
    stack.callback(collector.shutdown)
    return {"collector": collector.url}


def users(machine, n, stack):
    with closing(Database(machine.state / "server/config.db")) as database:
        database.run("PRAGMA synchronous = OFF")
        accounts = Accounts(database)
        for number in range(n):
            accounts.issue(accounts.add_user(f"user-{number}", admin=not number), "api")
        database.run("UPDATE tokens SET id = 'token-' || (rowid - 1)")


SCENES = {
    (skills, 50): [
        Case("compose {request}", "(new)", edit_a_skill),
        Case("compose --verbose", "skill-{last}"),
        Case("bundle materialize --role engineer --harness claude", "bundles/", edit_a_skill),
        Case("launch --dry-run engineer claude", "skill-0 and {last} more", edit_a_skill),
        Case("bundle export {bundle} --out bundle.tar.gz", "exported"),
        Case("verify {bundle}", "verified engineer: {skills} skills"),
        Case("describe {bundle}", "skill-{last}"),
        Case("diff {bundle} {other}", "skill-{last}"),
        Case("project {bundle} --layout claude --target ../copy-{run}", "projected {files} files", make_a_target),
        Case("unproject ../copy-{run}", "removed {files} files"),
        Case("whoami", "skill-{last}"),
        Case("statusline --subagent", "Engineer", stdin='{"tasks": [{"id": "a"}]}'),
    ],
    (roles, 10): [
        Case("role list", "role-{last}"),
        Case("role show role-{last}", "Do job {last}."),
        Case("catalog roles", "role-{last}"),
        Case("overlay --role role-{last} --seat claude", "Do job {last}."),
        Case("shim claude --role role-{last}", "role-{last}"),
        Case("TAB role-", "role-{last}", edit_a_role, after_a_tab),
        Case("role new new-{run}", "Created role"),
    ],
    (sources, 10): [
        Case("cascade", "host: {n} sources", edit_a_source),
        Case("config validate", "is valid"),
    ],
    (servers, 20): [
        Case("init --yes", "server-{last}", no_inventory),
        Case("doctor", "{n} servers"),
        Case("mcp --role engineer", "+ server-{last}"),
        Case("mcp list", "server-{last}"),
        Case("mcp add new-{run} -- true", "added new-{run}"),
        Case("mcp tag new-{run} writer", "tagged new-{run}"),
        Case("mcp remove new-{run}", "removed new-{run}"),
        Case("mcp try real-{run}", "answered, with 1 tool", add_a_real_server),
        Case("mcp import server-{last} --replace", "imported server-{last}"),
    ],
    (items, 200): [
        Case("config get", "rule-{last}"),
        Case("config explain languages", "rule-{last}"),
        Case("config prompt", "Rule 0."),
        Case("config lint", "No problems"),
        Case("config doctor", "active"),
        Case("config edit", "rule-0", how=until_it_draws),
        Case("config set vision.statement edit-{run}", "edit-{run}"),
        Case("config add python rule new-{run}", "Added"),
        Case("config remove new-{run}", "Removed"),
        Case("config push", "pushed", edit_the_config),
        Case("config pull", " pulled", never_pulled),
    ],
    (conventions, 100): [Case("config init", "rule 0.", no_config)],
    (paths, 10): [
        Case("trust --yes", "Trusted", untrusted),
        Case("why private/{last} --role engineer", "hidden"),
        Case("ask ../asked --why test", "asked", lambda machine, *_: machine.write("~/asked/file", ""), from_a_seat),
    ],
    (proposals, 20): [
        Case("settings", "1 proposal waits"),
        Case("settings --list", "old-{last}"),
        Case("settings --tool proposal_status", "old-{last}"),
    ],
    (agents, 10): [Case("agent list", "agent-{last}"), Case("agent select agent-{last}", "Selected agent-{last}")],
    (worktrees, 3): [
        Case("worktree list", "task-{last}"),
        Case("worktree create new-{run}", "new-{run}"),
        Case("worktree remove new-{run}", "Removed"),
    ],
    (files, 500): [Case("land task-{run}", "Landed", change_a_tenth)],
    (plans, 20): [Case("gc", "bundles/old-0", outdate_half)],
    (seats, 10): [Case("ps", "role-{last}")],
    (records, 500): [Case("audit export --endpoint {collector}/{run}", "sent {n:,} records")],
    (users, 100): [
        Case("serve", "<form", how=until_it_answers),
        Case("serve user list", "user-{last}"),
        Case("serve user add new-{run}", "Added"),
        Case("serve user set new-{run} admin", "admin"),
        Case("serve user link new-{run}", "/login"),
        Case("serve token add new-{run}", "_"),
        Case("serve token list", "user-{last}"),
        Case("serve token revoke token-{run}", "Revoked"),
        Case("serve user remove new-{run}", "Removed"),
    ],
}
