"""From Enter to the first model request, with real harnesses and real `npx` servers, and what the gateway costs."""

import contextlib
import functools
import itertools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field

import psutil

from benchmarks.bench import Row
from tests.rig import claude, codex, goose, opencode
from tests.rig.harnesses import AGENTS, driver
from tests.rig.machine import TOOLS, Machine, eventually
from tests.rig.mcp_client import Client, install_connector_as_claude
from tests.rig.mock_model import Call, MockModel
from tests.rig.ordinary import as_caller, hand_over

RELEASE = "2026.8.31"
# Each server with its arguments, and a tool whose name shows that its list has arrived.
SERVERS = {
    "everything": ((), "get.tiny.image"),
    "memory": ((), "create_entities"),
    "filesystem": ((".",), "list_allowed_directories"),
}
FIRST_SESSION_SECONDS = 2
MAX_PROMPTS = 100
CALLS = 2000
WORKTREES = itertools.count()


class TimedModel(MockModel):
    """Notes when each request that offers tools arrives."""

    def __init__(self):
        super().__init__()
        self.arrivals, self.thinking_seconds = [], 0

    def answer(self, path, body):
        if body.get("tools"):
            self.arrivals.append((time.perf_counter(), body))
            time.sleep(self.thinking_seconds)
        return super().answer(path, body)


@dataclass
class Start:
    """One way to start a harness."""

    machine: Machine
    model: TimedModel
    argv: list
    in_new_worktree: bool = False
    is_interactive: bool = False
    call: Call | None = None
    """The model makes this call at once, and the time is that of the request which brings its result."""
    servers_seen: list = field(default_factory=list)

    def milliseconds(self):
        machine, cwd = self.machine, self.machine.project
        if self.in_new_worktree:
            machine.run("git", "worktree", "add", "--quiet", cwd := machine.path(f"~/worktree-{next(WORKTREES)}"))
        eventually(lambda: not processes_of(machine))  # the last run's servers and keeper must not slow this one
        self.model.arrivals, self.model.requests, self.model.script = [], [], [self.call] if self.call else []
        began = time.perf_counter()
        if self.is_interactive:
            with machine.terminal(*self.argv) as terminal:
                terminal.delayafterread = terminal.delaybeforesend = None
                ended = self.converse(terminal)
        else:
            machine.run(*self.argv, cwd=cwd)
            # A harness that has stopped waiting for its servers makes no call.
            ended = math.inf if self.model.script else self.model.arrivals[1 if self.call else 0][0]
        if self.argv[0] in AGENTS:  # a bare harness can leave its servers running
            for process in processes_of(machine):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        if self.in_new_worktree:
            eventually(lambda: not processes_of(machine))
            machine.run("git", "worktree", "remove", "--force", cwd)
        self.servers_seen.append(servers_in(self.model.arrivals[-1 if self.is_interactive else 0][1]))
        return (ended - began) * 1000

    def converse(self, terminal):
        """The interactive Claude Code waits for no server, so ask it until it answers with all their tools."""
        terminal.expect(claude.TUI_READY)
        for turn in range(MAX_PROMPTS):
            terminal.send(prompt := f"prompt {turn} here")
            terminal.sees(prompt)
            terminal.send("\r")
            terminal.sees(f"{prompt}.*MOCK-OK")
            if servers_in(self.model.arrivals[-1][1]) == len(SERVERS):
                break
        return time.perf_counter()


def servers_in(request):
    text = json.dumps(request)
    return sum(bool(re.search(tool, text)) for _, tool in SERVERS.values())


@dataclass
class ReadyRow(Row):
    servers: int = len(SERVERS)

    def report(self):
        milliseconds, bare = self.measure()
        ours, theirs = (min(each.servers_seen[-self.rounds :]) for each in (self.command, self.baseline))
        met = milliseconds / bare <= (self.target or math.inf) and ours == self.servers
        print(
            f"{self.name:<50}{milliseconds:9.1f} ms{milliseconds / bare:7.3f}x {f'bare ({bare:.1f} ms)':<28}"
            f"{f'target {self.target:.3g}x' if self.target else '':<15}"
            f"{f'tools of {ours} servers, bare {theirs}' if self.servers else ''}{'' if met else '  MISSED'}",
            flush=True,
        )
        return met


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    target: float

    def report(self):
        met = self.value < self.target
        target = f"target {self.target} {self.unit}{'' if met else '  MISSED'}"
        print(f"{self.name:<50}{self.value:9.2f} {self.unit:<39}{target}")
        return met


def processes_of(machine):
    home = str(machine.home)
    return [each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("HOME") == home]


def with_harness(bench, name):
    machine = bench.machine()
    (machine.bin / "claude").unlink()
    for program in (name, "node", "npx"):
        found = shutil.which(program, path=TOOLS if program == name else None)
        (machine.bin / program).symlink_to(found or sys.exit(f"{program} is not installed; run scripts/install-tools"))
    machine.run("git", "commit", "--quiet", "--allow-empty", "--message", "Start")
    return machine


@as_caller()
@functools.cache
def fetched_servers(bench):
    """Fetch them once, with the caller's npm settings. Returns the machine that has them, and their definitions."""
    machine = bench.machine()
    registry = subprocess.run(["npm", "config", "get", "registry"], capture_output=True, text=True, check=True).stdout
    machine.write("~/.npmrc", f"registry={registry}update-notifier=false\n")
    servers = {}
    for name, (arguments, _) in SERVERS.items():
        words = ["--yes", f"@modelcontextprotocol/server-{name}@{RELEASE}", *arguments]
        env = os.environ | {"npm_config_cache": str(machine.path("~/.npm"))}
        subprocess.run(["npx", *words], env=env, cwd=machine.project, input=b"", capture_output=True, check=True)
        servers[name] = {"command": "npx", "args": ["--offline", *words]}
    hand_over(machine.home)
    return machine, servers


def npx_servers(bench, machine):
    """Give the machine a warm cache, from which they start with no network."""
    source, servers = fetched_servers(bench)
    machine.write("~/.npmrc", source.read("~/.npmrc"))
    shutil.copytree(source.path("~/.npm"), machine.path("~/.npm"), symlinks=True)
    return servers


def give_servers(name, machine, model, servers):
    """The same definitions go to the inventory and to the bare harness's own config."""
    machine.inventory(**servers)
    if name == "claude":
        claude.configure(machine, model)
        claude.make_folders(machine)
        claude.update(machine, "~/.claude.json", mcpServers=servers)
    elif name == "codex":
        codex.configure(machine, model, mcp_servers=servers)
    elif name == "opencode":
        local = {key: {"type": "local", "command": ["npx", *each["args"]]} for key, each in servers.items()}
        opencode.configure(machine, model, mcp=local)
    else:
        common = {"enabled": True, "type": "stdio", "cmd": "npx"}
        goose.configure(
            machine,
            model,
            extensions={key: common | {"name": key, "args": each["args"]} for key, each in servers.items()},
        )


def starts(bench, machine, model, name, arguments=None, **options):
    """A seat's start, and the bare harness's."""
    words = [name, *(driver(name).headless("hello") if arguments is None else arguments)]
    seat = [bench.commands / "acompose", "--no-pause", "engineer", *words]
    return Start(machine, model, seat, **options), Start(machine, model, words, **options)


def have_first_session(seat):
    """The gateway remembers what servers say. This session outlasts a server that adds tools late."""
    seat.model.thinking_seconds = FIRST_SESSION_SECONDS
    seat.milliseconds()
    seat.model.thinking_seconds = 0


def rows(bench):
    with TimedModel() as model:
        machine = with_harness(bench, "claude")
        give_servers("claude", machine, model, {})
        yield ReadyRow(
            "Claude Code, no servers", *starts(bench, machine, model, "claude"), "bare", 1.2, rounds=20, servers=0
        )
        yield from harness_rows(bench, model)
    yield from gateway_rows(bench)


def harness_rows(bench, model):
    titles = {"claude": "Claude Code", "codex": "Codex", "opencode": "OpenCode", "goose": "goose"}
    for name, title in titles.items():
        machine = with_harness(bench, name)
        give_servers(name, machine, model, npx_servers(bench, machine))
        pair = starts(bench, machine, model, name)
        have_first_session(pair[0])
        target = {"claude": 1 / 3, "codex": 1 / 2}.get(name)
        yield ReadyRow(f"{title}, three npx servers", *pair, "bare", target, rounds=9 if target else 5)
        if name == "claude":
            pair = starts(bench, machine, model, name, in_new_worktree=True)
            yield ReadyRow("the same, first launch in a new worktree", *pair, "bare", 1 / 2, rounds=9)
            pair = starts(bench, machine, model, name, [], is_interactive=True)
            have_first_session(pair[0])  # it declares other capabilities, so it has answers of its own
            yield ReadyRow("the same, interactive, to an answer with all tools", *pair, "bare", rounds=9)
            machine.env["ENABLE_TOOL_SEARCH"] = "false"  # or the model would have to look the tool up first
            arguments, call = ["--allowedTools=mcp__memory", "-p", "hello"], Call("mcp__memory__read_graph", {})
            pair = starts(bench, machine, model, name, arguments, call=call)
            yield ReadyRow("the same, to the result of a call made at once", *pair, "bare", rounds=5)


def gateway_rows(bench):
    machine = with_harness(bench, "claude")
    install_connector_as_claude(machine)
    server = [machine.bin / "node", (TOOLS / "mcp-server-everything").resolve()]
    machine.inventory(**{f"s{n}": {"command": "node", "args": [str(server[1])]} for n in range(10)})
    with (
        Client(machine, "acompose", "engineer", "claude", "s0") as served,
        Client(machine, *server) as direct,
    ):
        for client in (served, direct):
            client.initialize(capabilities={})
        times = [[milliseconds_of_a_call(client) for client in (served, direct)] for _ in range(CALLS)]
    through, bare = (statistics.median(each) for each in zip(*times, strict=True))
    yield Figure(f"added to a call of {bare:.2f} ms by the gateway", through - bare, "ms", 1)

    machine.ended()
    with contextlib.ExitStack() as stack:
        command = machine.command([bench.commands / "acompose", "--sandbox", "off", "engineer", "claude", "hold"])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        seat = stack.enter_context(subprocess.Popen(command, env=machine.environment(), cwd=machine.project, **pipes))
        env = {"AGENT_COMPOSE_GATEWAY": seat.stdout.readline().decode().strip()}
        for number in range(10):
            client = stack.enter_context(Client(machine, "claude", f"s{number}", env=env))
            client.initialize(capabilities={})
            client.tools()
            milliseconds_of_a_call(client)
        megabytes = psutil.Process(machine.json("ps", "--json")[0]["service_pid"]).memory_info().rss / (1 << 20)
    yield Figure("the service with ten servers", megabytes, "MB", 60)


def milliseconds_of_a_call(client):
    began = time.perf_counter()
    if client.text("echo", message="hello") != "Echo: hello":
        sys.exit("a call did not get its answer")
    return (time.perf_counter() - began) * 1000
