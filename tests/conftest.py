import os
import shutil

import pytest
from hypothesis import settings

from tests.rig.machine import TOOLS, Machine
from tests.rig.mock_model import MockModel
from tests.rig.ordinary import OrdinaryMachine

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture
def machine(request, tmp_path):
    """Parametrise it indirectly with "root" or "ordinary" to choose the account; see `each_account`."""
    account = getattr(request, "param", None)
    if account == "root" and os.geteuid() != 0:
        pytest.skip("the tests are not running as root")
    if account == "ordinary" and os.geteuid() == 0:
        if not shutil.which("bwrap"):
            pytest.skip("bubblewrap is not installed; .ci/run installs it")
        return OrdinaryMachine(tmp_path)
    return Machine(tmp_path)


@pytest.fixture
def model():
    with MockModel() as server:
        yield server


@pytest.fixture
def install(machine):
    """Put real programs on the machine's PATH: pinned ones from npm first, else the system's."""

    def link(*names):
        for name in names:
            found = shutil.which(name, path=f"{TOOLS}:{os.environ['PATH']}" if name not in PINNED else TOOLS)
            if not found:
                pytest.skip(f"{name} is not installed; scripts/install-tools (needs npm) and .ci/run install it")
            if not (machine.bin / name).exists():
                (machine.bin / name).symlink_to(found)
        if PINNED.intersection(names):
            link("node")

    return link


PINNED = {"claude", "codex", "goose", "opencode", "mise", "srt", "mcp-server-everything"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there hides a test that did not run."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr[-1]}"
    return report
