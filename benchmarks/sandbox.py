"""Sandboxed launches beside `srt`, and what the sandbox costs the work inside it."""

import shlex
import socketserver
import sys
import threading

from benchmarks.bench import TRUE, Command, Row
from benchmarks.launch import editor, last_launch_was, provided, warm_row

LAUNCH = ("engineer", "claude", "-p", "hello")
DOWNLOAD_MEGABYTES = 1024
STOPWATCH = """
import subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print((time.perf_counter() - began) * 1000)
"""


class Work(Command):
    """Times only the work, from inside whatever it is started in."""

    def milliseconds(self):
        if self.before:
            self.before()
        return float(self.machine.run(*self.argv).stdout)


def timed(script):
    return shlex.join([sys.executable, "-ISc", STOPWATCH, script])


def in_a_seat(bench, machine, script):
    return Work(machine, [bench.commands / "acompose", "engineer", "shell", "-c", timed(script)])


def srt(bench, machine, *args, domains=()):
    settings = {
        "network": {"allowedDomains": list(domains), "deniedDomains": []},
        "filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": []},
    }
    return bench.peer(machine, "srt", "--settings", machine.write("~/srt.json", settings), *args)


def with_credentials(machine):
    """Each one that exists is a mount."""
    for name in (".ssh/id", ".gnupg/key", ".aws/credentials", ".config/gh/hosts.yml", ".bash_history"):
        machine.write(f"~/{name}", "secret")
    return machine


def rows(bench):
    machine = with_credentials(provided(bench, 100))
    launch = bench.acompose(machine, *LAUNCH)
    yield warm_row(bench, "role launch, sandboxed", launch, 3.0)
    large = with_credentials(provided(bench, 1000))
    yield warm_row(bench, "role launch, sandboxed, 1,000 skills", bench.acompose(large, *LAUNCH), 4.0, rounds=100)
    yield Row("role launch, sandboxed", launch, srt(bench, machine, TRUE), "srt", 1 / 10, rounds=20)
    yield warm_row(bench, "role launch, Landlock", bench.acompose(machine, "--sandbox", "landlock", *LAUNCH), 3.0)
    cold, check = bench.acompose(machine, *LAUNCH, before=editor(machine)), last_launch_was(machine, False)
    yield Row("sandboxed, after an edit", cold, bench.five_imports(machine), "imports", 1.6, rounds=15, check=check)

    yield from work_rows(bench)
    yield from download_row(bench)


def work_rows(bench):
    machine = bench.machine()
    for number in range(20_000):
        machine.write(f"tree/{number % 200}/{number}.txt", str(number))
    for number in range(20):
        machine.write(f"src/part{number}.c", f'#include <stdio.h>\nint part{number}(void) {{ return puts("x"); }}\n')
    machine.run("sh", "-c", "git add . && git commit --quiet --message Start")
    for name, script in (("git status", "git status"), ("a build", "cd src && cc -O2 -c *.c")):
        outside = Work(machine, ["/bin/sh", "-c", timed(script)])
        yield Row(f"{name} in a seat", in_a_seat(bench, machine, script), outside, "outside", 1.05, rounds=30)


class Download(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (DOWNLOAD_MEGABYTES << 20))
        megabyte = bytes(1 << 20)
        for _ in range(DOWNLOAD_MEGABYTES):
            self.wfile.write(megabyte)


def download_row(bench):
    machine = bench.machine()
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"network": {"allow": ["127.0.0.1"]}}}})
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Download) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        script = f"curl -fsS --noproxy '' --proxytunnel -o /dev/null http://127.0.0.1:{server.server_address[1]}/"
        theirs = Work(machine, srt(bench, machine, "-c", timed(script), domains=["127.0.0.1"]).argv)
        yield Row("1 GB through the proxy", in_a_seat(bench, machine, script), theirs, "srt", 1.0, rounds=5)
        server.shutdown()
