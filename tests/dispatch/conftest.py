import tempfile
from pathlib import Path

import pytest

from tests.rig.tmux import Tmux, commit


@pytest.fixture
def repository(machine):
    machine.write("README.md", "Hello\n")
    commit(machine)
    return machine


@pytest.fixture
def outside_tmux(repository, install):
    install("tmux")
    # A socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        server = Tmux(repository, Path(directory))
        yield server
        server.end()


@pytest.fixture
def tmux(outside_tmux):
    outside_tmux.enter()
    return outside_tmux
