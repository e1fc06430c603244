"""A real tmux server on a private socket, and the children that are dispatched into it."""

import json
import os
import sys

from tests.rig.machine import eventually

ENDED = "Press Enter to close"
AGENT = f"""#!{sys.executable} -IS
import json, os, signal, sys, time
seen = dict(argv=sys.argv[1:], env=dict(os.environ), cwd=os.getcwd(), umask=os.umask(0))
seen["stdin"] = None if os.isatty(0) else os.fsdecode(sys.stdin.buffer.read())
seen["interruptible"] = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
while os.path.exists(os.environ.get("HOLD", "")):
    time.sleep(0.02)
seen["files"] = {{word: os.fsdecode(open(word, "rb").read()) for word in sys.argv[1:] if os.path.isfile(word)}}
with open(os.path.join(os.environ["REPORTS"], str(os.getpid())), "w") as report:
    json.dump(seen, report)
"""


class Tmux:
    """The machine's default socket moves into `directory`, so nothing here can reach another server."""

    def __init__(self, machine, directory):
        self.machine = machine
        self.socket = directory / f"tmux-{os.getuid()}/default"
        self.socket.parent.mkdir(mode=0o700)
        machine.env["TMUX_TMPDIR"] = str(directory)

    def __call__(self, *words, **options):
        return self.machine.run("tmux", "-S", self.socket, *words, **options).stdout

    def enter(self):
        """Start the server, with a variable that only it has, and put the machine in its first pane."""
        shown = "#{socket_path},#{pid},0 #{pane_id}"
        start = ("-f", os.devnull, "new-session", "-dP", "-F", shown, "-x", "400", "-n", "first", "cat")
        inside, pane = self(*start, env={"OF_THE_SERVER": "1"}).split()
        self.machine.env |= {"TMUX": inside, "TMUX_PANE": pane}

    def end(self):
        self("kill-server", status=None)

    def windows(self):
        return self("list-windows", "-a", "-F", "#{window_name}").splitlines()

    def screen(self, child):
        return self("capture-pane", "-p", "-J", "-S", "-", "-t", child["window"])

    def finish(self, child):
        """Wait for the child to end, and return its screen."""
        try:
            return eventually(lambda: ENDED in (screen := self.screen(child)) and screen, 90)
        except AssertionError:
            raise AssertionError(self.screen(child)) from None


def commit(machine, cwd=None, message="Work"):
    machine.run("git", "add", "--all", cwd=cwd)
    machine.run("git", "commit", "--quiet", "--allow-empty", "--message", message, cwd=cwd)


def choose_reporter(machine, args=""):
    """Select an agent, from the user's own table, that reports what it was given to `reports(machine)`."""
    machine.write(machine.bin / "reporter", AGENT, 0o755)
    row = {"binary": "reporter", "args": args}
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "reporter", **row}]})
    machine.write("docs/agents/agent-cli.md", {"selected": "reporter", **row})
    machine.env["REPORTS"] = str(machine.root / "reports")
    (machine.root / "reports").mkdir(exist_ok=True)


def reports(machine):
    return [json.loads(path.read_text()) for path in (machine.root / "reports").iterdir()]


def dispatch(machine, *args, name="task", prompt="Do the task.", **options):
    """Dispatch one child, and return what `--json` says of it."""
    if "REPORTS" in machine.env and not any(word.startswith("--role") for word in args):
        args = ("--bare", *args)  # the reporter writes outside its worktree
    (child,) = machine.json("dispatch", f"--name={name}", "--prompt-file=-", "--json", *args, input=prompt, **options)
    return child
