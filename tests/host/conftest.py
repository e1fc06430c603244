import pytest
import yaml

from policies.roles.composition import PersonChoice
from policies.roles.host_config import load_host_config
from supervisor.host.converge import converge
from supervisor.host.operating_base import base_for_seat
from supervisor.roles.roster import load_roster
from supervisor.storage.recorder import Recorder


class Host:
    """A machine whose one source is `~/rules/base.md`, converged in this process."""

    def __init__(self, machine):
        self.machine = machine
        machine.write("~/rules/base.md", "## Base\nBASE-RULE\n")
        self.configure()

    def configure(self, **keys):
        config = {"sources": ["~/rules/base.md"], **keys}
        self.machine.write("~/.agent-compose/agent-compose.yaml", yaml.safe_dump(config))

    def world(self, cwd=None):
        return Recorder(self.machine.environment(), cwd or self.machine.project)

    def converge(self, world=None, **options):
        world = world or self.world()
        return converge(world, load_host_config(world), **options)

    def base(self, harness, role="engineer", cwd=None):
        world = self.world(cwd)
        return base_for_seat(world, load_host_config(world), harness, role, load_roster(world, PersonChoice()))

    def snapshot(self):
        paths = (path for path in self.machine.home.rglob("*") if path.is_symlink() or path.is_file())
        return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in paths if path.suffix != ".lock"}


@pytest.fixture
def host(machine):
    return Host(machine)
