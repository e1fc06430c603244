import pytest

from tests.rig.browser import chromium_on, tab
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


@pytest.fixture(scope="module")
def chromium(server):
    with chromium_on(server.machine) as browser:
        yield browser


@pytest.fixture
def page(chromium, server, admin):
    """An admin's tab, signed in by a link."""
    with tab(chromium, server.url) as opened, server.accounts() as accounts:
        opened.goto(accounts.sign_in_link(accounts.user("admin")))
        opened.keyboard.press("Enter")
        opened.wait_for_url("**/org/launch")
        yield opened
