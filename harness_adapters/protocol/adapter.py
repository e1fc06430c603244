"""The methods that an adapter has."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from harness_adapters.protocol.arguments import Arguments, Grammar
from harness_adapters.protocol.footprint import Belongings, ConversationStore, Footprint, Personal
from harness_adapters.protocol.own_sandbox import BwrapUse, OwnSandbox
from harness_adapters.protocol.seat import Seat
from harness_adapters.protocol.setup import (
    Setup,
)
from policies.errors import Failure
from policies.mcp.servers import FoundServer, SeatServer, Server
from policies.mcp.tool_scope import ToolScope
from policies.roles.composition import Bundle, Identity
from policies.roles.host_config import Telemetry
from policies.roles.layouts import Layout
from policies.world import World

MOCK_KEY = "dummy-key-for-the-mock-model"
Sources = Mapping[str, tuple[str, ...]]


class MockRun(NamedTuple):
    """How a harness runs one prompt against a mock model, with no login, no dialog and no other traffic."""

    env: dict[str, str]
    config: str
    """The file in the home that holds `settings`."""
    settings: dict[str, Any]
    args: tuple[str, ...]
    """A prompt follows these."""
    own_server: Callable[[list[str]], dict[str, Any]]
    """The settings that make the bare harness start this command as an MCP server."""
    files: Mapping[str, dict[str, Any]] = {}
    """Further JSON files in the home."""

    def text(self, more: dict[str, Any]) -> str:
        import tomli_w

        return (tomli_w.dumps if self.config.endswith(".toml") else json.dumps)(self.settings | more)


class Declaration(ABC):
    """What every launch knows of a harness, also one that does not use it. It parses none of the harness's files."""

    name: str
    layout: Layout
    uses_mcp = True
    workspace_sources: ClassVar[Sources] = {}
    """Where a workspace keeps this harness's `conventions`, `skills`, `agents` and `commands`."""
    user_sources: ClassVar[Sources] = {}
    """The same, relative to the home."""

    @abstractmethod
    def belongings(self, world: World) -> Belongings:
        """What to close to seats of other harnesses. `Adapter.footprint` builds on it."""

    def global_instructions(self, world: World) -> Path:
        """The file of instructions that the bare harness reads. A variable may move it from the layout's."""
        return world.home / self.layout.home.instructions

    def bundle_files(self, identity: Identity) -> dict[str, str]:
        """Files for the top of every bundle, by name."""
        return {}


class Adapter(Declaration):
    """What a launch asks of the harness that it starts.

    Whatever bounds a seat's reach or context is abstract, so an adapter that leaves it out cannot load.
    """

    tested_version: str = ""
    history: tuple[str, ...] = ()
    """Globs for conversations that stay in a staged home. `gc` never removes a home that holds any."""
    store_needs_mounts = False
    """Its `ConversationStore` needs mounts or `Setup.links_to_store`. Other seats use the real store."""
    upkeep: tuple[str, ...] = ()
    """First arguments that start no session, such as `--version` and `login`. A wrapper passes them through."""
    mount_points: tuple[str, ...] = ()
    """Names that its own sandbox must find or make in each directory that it takes to be writable."""
    resume_words: tuple[str, ...] = ()
    """The arguments that take up the last conversation."""

    @property
    @abstractmethod
    def grammar(self) -> Grammar:
        """The caller's arguments that the planner sees. It must list each one that could widen the scope."""

    @abstractmethod
    def personal(self, world: World) -> Personal:
        """Where the user keeps instructions and skills. Other roles' skills are looked for there."""

    @abstractmethod
    def own_servers(self, world: World) -> list[FoundServer]:
        """The servers that the bare harness would start in this working directory."""

    @abstractmethod
    def footprint(self, world: World, arguments: Arguments) -> Footprint:
        """What the sandbox opens and pins for this harness."""

    @abstractmethod
    def home_setup(self, seat: Seat) -> Setup:
        """Carry the user's login, history and set-up into `seat.home`. Not called without a home."""

    @abstractmethod
    def scope(self, seat: Seat, servers: Sequence[SeatServer]) -> Setup:
        """Start `servers` and no others, or raise `BadInput` saying why that is not possible."""

    @abstractmethod
    def with_note(self, seat: Seat, setup: Setup, note: str) -> Setup:
        """Return the launch's whole `setup`, changed so that the model gets `note`. Adds no entries."""

    def mock_run(self, url: str) -> MockRun:
        """How `doctor --verify` and the tests point it at the mock model at `url`."""
        raise Failure(f"{self.name} cannot be tried against the mock model; give its adapter a `mock_run`")

    def binary(self, world: World) -> str:
        return self.name

    def opening(self, message: str) -> tuple[str, ...]:
        """The arguments that start a conversation with this first message, and leave it open."""
        return (message,)

    def follow_up(self, args: list[str], conversation: str) -> list[str] | None:
        """Change the arguments of a dispatched run so that it takes up `conversation`. None if that cannot be done."""
        return None

    def own_sandbox(self, world: World, arguments: Arguments) -> OwnSandbox | None:
        """What its own sandbox closes to commands. None if that is off."""
        return None

    def bwrap_use(self) -> BwrapUse | None:
        """None if that sandbox does not work with a stand-in for `bwrap`."""
        return None

    def fit_own_sandbox(self, seat: Seat) -> Setup:
        """Make that sandbox start inside ours, or switch it off if `seat.replaces_own_sandbox`.

        These arguments precede all our others. Raises `BadInput` if something outranks them.
        """
        return Setup()

    def downloads(self, world: World) -> list[str]:
        """What it has fetched into `XDG_CACHE_HOME`, by path there. A confined seat reads these through links."""
        return []

    def startup_files(self, seat: Seat) -> dict[Path, str]:
        """What it writes at startup if that is missing, and dies if it cannot."""
        return {}

    def setup_without_home(self, seat: Seat, directory: Path) -> Setup:
        """For a confined seat with no home: keep in `directory` what the bare harness would obey or run."""
        return Setup()

    def conversation_store(
        self, world: World, arguments: Arguments, directory: Path, checkouts: tuple[Path, ...]
    ) -> ConversationStore | None:
        """How a confined seat uses `directory` for the conversations of the repository with these checkouts."""
        return None

    def share_history(self, world: World, arguments: Arguments) -> None:
        """Make the conversations that began in staged homes independent of those homes."""

    def interface_setup(self, seat: Seat, seat_name: str, bundle: Bundle) -> Setup:
        """Show the role in the harness's own interface."""
        return Setup()

    def telemetry(self, config: Telemetry | None, attributes: Mapping[str, str]) -> Setup | None:
        """Export metrics, or with no `config` make sure that none are. None if the harness has no export."""
        return None

    def brings_own_scope(self, arguments: Arguments) -> bool:
        """Whether the caller's arguments replace the role's servers."""
        return False

    def connects_to(self, world: World, arguments: Arguments, server: Server) -> bool:
        """Whether it can be given this remote server as it is, and so log in to it."""
        return True

    def limits_tools(self, tools: ToolScope) -> bool:
        """Whether `scope` can hold a remote server to these tools."""
        return False

    def server_variables(self, world: World) -> dict[str, str]:
        """What it adds to the variables of each server that it starts. The gateway starts them in its place."""
        return {}
