"""A large fetch through the keeper, beside the same fetch with the user's own keys."""

import os

from benchmarks.bench import Row
from benchmarks.sandbox import Work, in_a_seat, timed
from supervisor.base.system import remove_tree
from tests.rig.git_servers import GitServers

FILES, FILE_BYTES = 200, 1 << 20


def rows(bench):
    machine = bench.machine()
    with GitServers(machine) as servers:
        servers.create()
        fill(machine, servers)
        # ssh takes its config from the account's home, whatever HOME says.
        machine.run("git", "config", "core.sshCommand", f"ssh -F {machine.path('~/.ssh/config')}")
        for transport in ("ssh", "https"):
            machine.run("git", "remote", "add", transport, servers.url(transport))
        for transport in ("ssh", "https"):
            # Each seat is new, so the time includes starting the keeper's service.
            script = f"git fetch --quiet {transport} main"
            seat, bare = in_a_seat(bench, machine, script), Work(machine, ["/bin/sh", "-c", timed(script)])
            seat.before = bare.before = lambda: forget(machine)
            name = f"a fetch of {FILES * FILE_BYTES >> 20} MB over {transport.upper()}"
            yield Row(name, seat, bare, "outside", 1.2, rounds=5, check=lambda: has_fetched(machine))


def fill(machine, servers):
    source = machine.path("~/source")
    for number in range(FILES):
        machine.write(source / str(number), os.urandom(FILE_BYTES))
    commands = f"export GIT_WORK_TREE={source}; git add . && git commit -qm Large && git repack -adq --window=0"
    servers.git("config", "core.compression", "0")
    machine.run("sh", "-c", commands, cwd=servers.root / "app.git")
    remove_tree(source)


def forget(machine):
    if machine.audit("launch"):
        machine.ended()
    machine.run("sh", "-c", "rm -rf .git/refs/remotes .git/logs .git/FETCH_HEAD .git/objects/pack/*")


def has_fetched(machine):
    return machine.run("git", "ls-tree", "FETCH_HEAD").stdout.count("\n") == FILES
