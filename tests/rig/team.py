"""What an org hands out, and what machines report."""

import hashlib
import json

import psutil

from tests.audit.ledger import line
from tests.rig.machine import eventually
from tests.rig.tmux import commit


def publish(machine, role="auditor", briefing="Count every coin.", name="org-roles"):
    """Commit a repository that is both a person package and a skill provider. Returns its entry for `team.packages`."""
    top = machine.root / name
    roles = [{"role": role, "derives": "engineer", "purpose": "Check the books.", "briefing": briefing}]
    machine.write(top / "person.yaml", {"person": "acme", "roles": roles})
    machine.skill(top / ".agents/skills", "double-entry", "Both sides must agree.")
    machine.run("git", "init", "--quiet", cwd=top)
    commit(machine, top)
    return {"url": f"file://{top}", "commit": machine.run("git", "rev-parse", "HEAD", cwd=top).stdout.strip()}


def report(client, *records, machine="a" * 12, name="laptop", **facts):
    """Send records that `record` made, as a machine of the client's user. Returns how many were stored."""
    sent = [{"uid": hashlib.sha256(repr(each).encode()).hexdigest(), "record": each} for each in records]
    said = {"id": machine, "name": name, "version": "0.1.0", "revision": 0, "policy": "", **facts}
    answer = client.post("/api/reports", content=json.dumps({"machine": said, "records": sent}))
    return answer.raise_for_status().json()["stored"]


def record(*args, **fields):
    return json.loads(line(*args, **fields))


def settle(machine):
    """Wait until no process of the machine's pulls or reports, and every keeper has started its last one."""

    def is_busy(process):
        try:
            ours = any("acompose" in word or word == "supervisor.sync.upkeep" for word in process.cmdline()[:4])
            return ours and "serve" not in process.cmdline() and process.environ().get("HOME") == str(machine.home)
        except psutil.Error:
            return False

    eventually(
        lambda: not any(map(is_busy, psutil.process_iter())) and not any(map(is_busy, psutil.process_iter())), 90
    )
