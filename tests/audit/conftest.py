import pytest

from supervisor.storage.recorder import Recorder
from tests.audit.ledger import Ledger


@pytest.fixture
def log(machine):
    return Ledger(machine.state)


@pytest.fixture
def world(machine):
    return Recorder(machine.env, machine.project)
