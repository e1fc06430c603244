"""A throwaway home, project and environment in which the installed commands run."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.rig.terminal import Terminal

ROOT = Path(__file__).parents[2]
COMMANDS = Path(sys.executable).parent
TOOLS = ROOT / ".tools/node_modules/.bin"
FIXTURES = ROOT / "fixtures"

PROBE = f"""#!{sys.executable} -IS
import json, os, sys
print(json.dumps({{"argv": sys.argv[1:], "env": dict(os.environ), "pid": os.getpid(), "cwd": os.getcwd()}}))
"""


class Machine:
    lived_in = False

    def __init__(self, root, commands=COMMANDS):
        self.root = root = root.resolve()
        self.home = root / "home"
        self.state = self.home / ".agent-compose"
        self.project = self.home / "project"
        self.bin = root / "bin"
        for directory in (self.project, self.bin, root / "tmp"):
            directory.mkdir(parents=True)
        self.use_commands(commands)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "TMPDIR": str(root / "tmp"),
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
        self.run("git", "init", "--quiet")

    def use_commands(self, commands):
        """Run the product that is installed in this directory."""
        for command in ("acompose", "agent-compose"):
            (self.bin / command).unlink(missing_ok=True)
            (self.bin / command).symlink_to(commands / command)

    def path(self, path):
        """`~/...` is in the home; any other relative path is in the project."""
        return self.home / str(path)[2:] if str(path).startswith("~/") else self.project / path

    def write(self, path, content, mode=None):
        """Write text, bytes, or anything else as JSON."""
        path = self.path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode is not None:
            path.chmod(mode)
        return path

    def read(self, path):
        return self.path(path).read_text()

    def skill(self, directory, name, body="Do the thing."):
        text = f"---\nname: {name}\ndescription: The {name} skill.\n---\n{body}\n"
        return self.write(f"{directory}/{name}/SKILL.md", text).parent

    def inventory(self, **servers):
        return self.write("~/.mcporter/mcporter.json", {"mcpServers": servers})

    def marker(self, name, *roles):
        """An inventory entry for a real MCP server that shows in `started()` once it has run."""
        args = [str(Path(__file__).with_name("marker_mcp.py")), str(self.project / ".started" / name)]
        return {"command": sys.executable, "args": args, **({"x-aos": {"roles": roles}} if roles else {})}

    def started(self):
        return {path.name for path in self.project.glob(".started/*")}

    def forget_answers(self):
        """A harness that is answered from memory may be done before a server has started."""
        shutil.rmtree(self.state / "mcp/answers", ignore_errors=True)

    def probe(self, name):
        """Put a program on PATH that prints its arguments, environment and PID as JSON."""
        return self.write(self.bin / name, PROBE, 0o755)

    def environment(self, changes=None):
        return {name: str(value) for name, value in {**self.env, **(changes or {})}.items() if value is not None}

    def command(self, argv):
        return [os.fspath(word) for word in argv]

    def run(self, *argv, env=None, cwd=None, input="", status=0, timeout=120, **options):
        """Run a command and check its exit status (None accepts any). None in `env` removes a variable."""
        done = subprocess.run(
            self.command(argv),
            env=self.environment(env),
            cwd=cwd or self.project,
            input=input,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout,
            **options,
        )
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def acompose(self, *args, **options):
        return self.run("acompose", *args, **options)

    def json(self, *args, **options):
        return json.loads(self.acompose(*args, **options).stdout)

    def terminal(self, *argv, env=None, cwd=None):
        """Start a command on a pty. Use the result as a context manager."""
        return Terminal(self.command(argv), self.environment(env), cwd or self.project)

    def audit(self, event=None):
        lines = [line for log in sorted(self.state.glob("audit/*.jsonl")) for line in log.read_text().splitlines()]
        return [record for record in map(json.loads, lines) if event in (None, record["event"])]

    def ended(self, launch_id=None):
        """The exit record of this launch or else the latest, once its keeper has written it."""
        launch_id = launch_id or self.audit("launch")[-1]["launch_id"]
        return eventually(lambda: [each for each in self.audit("exit") if each["launch_id"] == launch_id])[0]

    def all_ended(self):
        """Wait until no keeper is left to write anything."""
        for launch in self.audit("launch"):
            self.ended(launch["launch_id"])


def eventually(condition, seconds=30):
    """Wait for what another process is about to do, and return the first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
