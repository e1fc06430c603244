import compileall
import os
import shutil
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.configuration import set_hypothesis_home_dir

pytest.register_assert_rewrite("tests.rig.comparison")

from tests.rig import lived_in
from tests.rig.harnesses import AGENTS, driver, is_seldom
from tests.rig.machine import ROOT, TOOLS, Machine
from tests.rig.mock_model import MockModel
from tests.rig.ordinary import STARTED_BY_ROOT, Account, as_caller, as_ordinary_user
from tests.rig.package_servers import add_package_servers
from tests.rig.scratch import Scratch

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every-case", action="store_true", help="also run SELDOM of tests/rig/harnesses.py")


def pytest_collection_modifyitems(config, items):
    if not config.option.every_case:
        config.hook.pytest_deselected(items=list(filter(is_seldom, items)))
        items[:] = [item for item in items if not is_seldom(item)]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Keep test homes out of /tmp, which seats and Codex treat specially. With --basetemp they are kept."""
    if hasattr(config, "workerinput"):
        return
    if not config.option.basetemp:
        config.pluginmanager.register(scratch := Scratch())
        config.add_cleanup(scratch.cleanup)
        config.option.basetemp = scratch.directory.name
    if STARTED_BY_ROOT:
        # The ordinary user cannot store bytecode here, and would compile it again for every command.
        for directory in (*(each.parent for each in ROOT.glob("*/__init__.py")), sysconfig.get_path("purelib")):
            compileall.compile_dir(directory, quiet=2, workers=0)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are processors, since tests also wait for the disk and for timeouts."""
    return (yield) + 1


@pytest.fixture(scope="session", autouse=True)
def account(request, tmp_path_factory):
    """Every test runs as an ordinary user. The value is None when that is whoever started the suite."""
    if not STARTED_BY_ROOT:
        yield None
        return
    scratch = tmp_path_factory.getbasetemp()
    for directory in (scratch, scratch.parent) if hasattr(request.config, "workerinput") else (scratch,):
        directory.chmod(0o755)
    made = Account(scratch)
    set_hypothesis_home_dir(scratch / "hypothesis")
    with as_ordinary_user():
        yield made
        made.remove_leftovers()


@pytest.fixture(scope="session")
def lived_in_template(tmp_path_factory):
    return lived_in.fill(Machine(tmp_path_factory.mktemp("template")))


@pytest.fixture
def machine(request, tmp_path, account, lived_in_template):
    """An ordinary user's lived-in home. To opt out, mark the test `empty_home`, `home_in_tmp` or `each_account`."""
    with ExitStack() as stack:
        root = tmp_path
        if getattr(request, "param", None) == "root":
            if not STARTED_BY_ROOT:
                pytest.skip("the tests are not running as root")
            stack.enter_context(as_caller())
            os.chown(root, 0, 0)
        if request.node.get_closest_marker("home_in_tmp"):
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        made = Machine(root)
        if account:
            account.move_home(made.home)
        yield made if request.node.get_closest_marker("empty_home") else lived_in.move_in(made, lived_in_template)


@pytest.fixture
def model():
    with MockModel() as server:
        yield server


@pytest.fixture
def rig(name, machine, model, install):
    """The driver of the harness `name`, which is installed and talks to the mock model."""
    install(name)
    driver(name).configure(machine, model)
    machine.inventory()
    return driver(name)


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
        if "pi" in names:
            (machine.bin / "node").unlink(missing_ok=True)
            (machine.bin / "node").symlink_to(node_for_pi())
        if PINNED.intersection(names):
            link("node")

    return link


def node_for_pi():
    if (own := ROOT / ".tools/node/bin/node").exists():
        return own
    version = subprocess.run(["node", "-p", "process.versions.node"], capture_output=True, text=True).stdout
    if [*map(int, version.split("."))] < [22, 19]:
        pytest.skip("pi needs Node.js 22.19; scripts/install-node (needs micromamba) installs it")
    return shutil.which("node")


@pytest.fixture
def package_servers(machine, install):
    """Give the home a real `npx` and a real `uvx` server, with warm caches. That takes seconds, so tests ask for it."""
    install("npx", "mcp-server-everything")
    return add_package_servers(machine)


PINNED = {*AGENTS, "mise", "srt", "mcp-server-everything"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs everything, so a skip there hides a test that did not run."""
    report = yield
    if path := (item.funcargs or {}).get("tmp_path"):
        report.tmp_path = str(path)  # for `Scratch`
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr[-1]}"
    return report
