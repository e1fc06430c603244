import json
from pathlib import Path

import pytest

from tests.rig.tmux import commit

GATE = "sh check.sh"


class Project:
    """A repository whose gate passes while the file `answer` says 42."""

    def __init__(self, machine):
        self.machine = machine
        machine.write("check.sh", 'echo "the answer is $(cat answer)"; grep -qx 42 answer\n')
        machine.write("answer", "42\n")
        machine.write("notes", "one\n")
        machine.write(".gitignore", ".env\n")
        self.configure()
        commit(machine)

    def configure(self, **more):
        self.machine.write(".oxagen/workspace.json", {"commands": {"test": [{"run": GATE}]}} | more)

    def git(self, *words, **options):
        return self.machine.run("git", *words, **options).stdout.strip()

    def work(self, name, files, *flags):
        """A worktree with one commit."""
        path = Path(self.machine.json("worktree", "create", name, "--json", *flags)["path"])
        self.commit_in(path, files)
        return path

    def commit_in(self, path, files):
        for file, text in files.items():
            self.machine.write(path / file, text, 0o755 if str(text).startswith("#!") else None)
        unhooked = ("-c", "core.hooksPath=/dev/null")
        self.git(*unhooked, "add", "--force", "--", *files, cwd=path)
        self.git(*unhooked, "commit", "--quiet", "--message", "Work", cwd=path)

    def land(self, *words, status=0, **options):
        """What `--json` says of each worktree, by its name, and what was said on stderr."""
        done = self.machine.acompose("land", "--json", *words, status=status, **options)
        return {each["name"]: each for each in json.loads(done.stdout)}, done.stderr

    def all_there_is(self):
        """The refs, the worktrees, the checkout's state, and what lies beside it."""
        listings = (("for-each-ref",), ("worktree", "list"), ("status", "--short"), ("stash", "list"))
        return [self.git(*words) for words in listings], sorted(self.machine.home.glob("project*"))


@pytest.fixture
def project(machine):
    return Project(machine)
