import pytest

from supervisor.storage.recorder import Recorder


@pytest.fixture
def world(machine):
    """Make the world that a command would see in the project, or in `cwd`."""
    return lambda cwd=".": Recorder(machine.environment(), machine.path(cwd).resolve())


@pytest.fixture
def worktree(machine):
    """Commit the project, and make a linked worktree of it away from its parent."""

    def add():
        machine.run("git", "add", ".")
        machine.run("git", "commit", "--allow-empty", "-qm", "Start")
        machine.run("git", "worktree", "add", "-q", machine.root / "elsewhere/tree")
        return machine.root / "elsewhere/tree"

    return add
