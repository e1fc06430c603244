import pytest

from tests.rig.lived_in import move_in
from tests.rig.machine import Machine
from tests.rig.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory, lived_in_template):
    with Server(move_in(Machine(tmp_path_factory.mktemp("server")), lived_in_template)) as running:
        yield running


@pytest.fixture
def admin(server):
    """An admin's API client. The org starts empty."""
    client = server.client("admin")
    client.save("/api/org", {})
    return client
