"""An MCP client that speaks raw JSON-RPC to a command, and a harness that is nothing but a connector."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading

from supervisor.base.connector import command_for

META = "io.modelcontextprotocol/"
CAPABILITIES = {"roots": {"listChanged": True}, "sampling": {}, "elicitation": {"form": {}, "url": {}}}
INFO = {"name": "rig", "version": "1"}
ENVELOPE = {
    f"{META}protocolVersion": "2026-07-28",
    f"{META}clientCapabilities": CAPABILITIES,
    f"{META}clientInfo": INFO,
}
ANSWERS = {
    "ping": {},
    "roots/list": {"roots": [{"uri": "file:///project", "name": "project"}]},
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}},
    "elicitation/create": {"action": "accept", "content": {"name": "Ada"}},
}
# Given a server's name it becomes that server's connector. Given `hold` it prints the gateway's address and waits.
HARNESS = """#!/bin/sh
for name; do :; done
if [ "$name" = hold ]; then echo "$AGENT_COMPOSE_GATEWAY"; exec cat; fi
exec "{}" {} "{}" "$name"
"""


def install_connector_as_claude(machine):
    python, *words, _ = command_for("")
    python = (machine.bin / "acompose").resolve().with_name("python")
    script = machine.run(python, "-Ic", "import supervisor.base.connector as it; print(it.__file__)").stdout.strip()
    (machine.bin / "claude").unlink(missing_ok=True)
    machine.write(machine.bin / "claude", HARNESS.format(python, words[0], script), 0o755)


class Client:
    """Use as a context manager. It answers the server's requests, and keeps those and notifications in `heard`."""

    def __init__(self, machine, *argv, env=None, cwd=None, stderr=subprocess.DEVNULL):
        self.process = subprocess.Popen(
            machine.command(argv),
            env=machine.environment(env),
            cwd=cwd or machine.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
        self.heard, self.answers, self.envelope = [], {}, None
        self._numbers, self._lines = itertools.count(1), queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(0 if error[0] else 30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._reader.join(30)
        self.process.stdout.close()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(b"")

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def begin(self, method, /, **params):
        """Send a request and return its id."""
        if self.envelope:
            params["_meta"] = self.envelope | params.get("_meta", {})
        self.send(id=(number := next(self._numbers)), method=method, params=params)
        return number

    def until(self, condition):
        while not (found := condition()):
            line = self._lines.get(timeout=60)
            assert line, "the connection has ended"
            message = json.loads(line)
            if "method" not in message:
                assert message["id"] not in self.answers, "a request was answered twice"
                self.answers[message["id"]] = message
                continue
            self.heard.append(message)
            if "id" in message:
                self.send(id=message["id"], result=ANSWERS[message["method"]])
        return found

    def answer(self, number):
        message = self.until(lambda: self.answers.get(number))
        return message.get("result", message)

    def ask(self, method, /, **params):
        """Return the result, or the whole message if it is an error."""
        return self.answer(self.begin(method, **params))

    def hears(self, method):
        return self.until(lambda: [message for message in self.heard if message["method"] == method])[-1]

    def initialize(self, version="2025-11-25", capabilities=CAPABILITIES):
        result = self.ask("initialize", protocolVersion=version, capabilities=capabilities, clientInfo=INFO)
        self.send(method="notifications/initialized")
        return result

    def discover(self):
        self.envelope = ENVELOPE
        result = self.ask("server/discover")
        self.envelope = None if "error" in result else ENVELOPE
        return result

    def tools(self):
        return [tool["name"] for tool in self.ask("tools/list")["tools"]]

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def text(self, tool, /, **arguments):
        return self.call(tool, **arguments)["content"][0]["text"]
