"""What the supervisor asks of every adapter. Adapters describe; the supervisor does the writing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from policies.errors import Failure
from policies.mcp.servers import FoundServer, SeatServer, Server
from policies.mcp.tool_scope import ToolScope
from policies.roles.composition import Bundle, Identity
from policies.roles.host_config import Telemetry
from policies.roles.layouts import Layout
from policies.sandbox.reach import Reach
from policies.world import World

MANY = -1
MOCK_KEY = "dummy-key-for-the-mock-model"
Sources = Mapping[str, tuple[str, ...]]


class Grammar(NamedTuple):
    """The caller's arguments that need a decision. Launches that differ only in the rest share one plan."""

    verbs: tuple[str, ...] = ()
    """Words that matter as the first argument."""
    flags: Mapping[str, int] = {}
    """Words that matter anywhere before `--`, and how many values of each to show the planner.

    0 shows only that the word is there (`--flag=x` too), and hides its values. 1 also reads `--flag=x`
    and `-fx`. `MANY` reads up to the next word that starts with a dash.
    """


class Arguments(NamedTuple):
    """What a `Grammar` found."""

    verb: str | None = None
    """Empty when the first argument is no known verb; None when a harness with verbs got no arguments."""
    flags: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.flags)

    def values(self, *names: str) -> list[str]:
        return [value for name, values in self.flags if name in names for value in values]


class Link(NamedTuple):
    """A link from the session home. If a seat replaces it, the seat's file stays until the target is newer."""

    path: str
    target: Path
    create: bool = False
    """Make the target directory if it is missing, so that what the seat writes reaches the real home."""
    adopt: bool = False
    """For a login: a file that the seat left in the link's place moves to the target."""
    firm: bool = False
    """Always restore the link. What the seat left in its place is saved aside."""


def linked_entries(world: World, real: Path, place: str, but: Container[str]) -> list[Link]:
    """Links that make `place` in a staged home stand in for the user's directory `real`."""
    return [Link(f"{place}/{name}", real / name) for name in world.entries(real) if name not in but]


@dataclass(frozen=True)
class File:
    """A 0600 file that is ours alone. An edit is saved aside and undone at the next launch."""

    path: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Settings:
    """A 0600 settings file that the harness also writes.

    A key that a seat changed stays, until `data` changes that same key.
    """

    path: str
    format: Literal["json", "toml", "yaml"]
    data: dict[str, Any] = field(repr=False)
    fixed: tuple[tuple[str, ...], ...] = ()
    """Key paths that are always as in `data` (absent, if absent there). `*` stands for any key."""
    volatile: bool = False
    """The harness rewrites it on every run, so it is no part of the plan's proof."""
    portable: tuple[tuple[str, ...], ...] = ()
    """Key paths that a role's new home takes from its others. List none that names something to run."""
    portable_here: tuple[tuple[str, ...], ...] = ()
    """The same, but only from homes of the same workspace."""


HomeEntry = Link | File | Settings
IsSecret = Callable[[str, str], bool]


class Login(NamedTuple):
    """A real file of logins, as JSON or YAML. A confined seat gets a copy with only its own, which is kept in step."""

    path: str
    """The copy's, from the seat's own directory."""
    real: Path
    """With no link in it."""
    keys: tuple[str, ...] = ()
    """Globs for the keys that every seat gets. A later one that starts with `!` takes some away."""
    server_keys: tuple[str, ...] = ()
    """Globs for those of one of the role's remote servers, with `{}` for its name."""
    name_of: Callable[[Server], str] = lambda server: server.name
    sections: tuple[str, ...] = ()
    """Tables that hold several logins. A glob names one of those as `SECTION/KEY`."""
    obeyed_types: tuple[str, ...] = ()
    """A login of such a `type` configures the harness, so no seat's reaches the real file."""
    locks: tuple[str, ...] = ()
    """Directories that the harness makes beside the file while it refreshes a token."""
    mounted_at: Path | None = None
    """Where the seat finds the copy, if the harness writes it in place and cannot be sent elsewhere."""


class Replaced(NamedTuple):
    """One of `Footprint.writable` that this seat can do without. It keeps, read-only, only what is pinned there."""

    directory: Path
    writable: tuple[str, ...] = ()
    """The names in it that stay open."""
    copies: Mapping[str, bytes] = {}
    links: Mapping[str, Path] = {}
    """These and `copies` are what the seat finds there under other names. They need mounts."""


@dataclass(frozen=True)
class Setup:
    """What one step adds to the launch. `args` and `env` are stored and shown, so they hold no secret."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)
    """None removes the variable."""
    entries: tuple[HomeEntry, ...] = ()
    """Staged homes only. Paths are relative to the home; parents are made."""
    withheld: tuple[str, ...] = ()
    """Short phrases for the card: parts of the user's set-up that the seat does not get."""
    after_verb: bool = False
    """All our arguments follow the caller's first one instead of preceding it."""
    warnings: tuple[str, ...] = ()
    """Lines to print also when there is no terminal, and so no card."""
    instructions: str = ""
    """From `home_setup`, for a staged home: text to follow the role's."""
    logins: tuple[Login, ...] = ()
    replaced: tuple[Replaced, ...] = ()
    links_to_store: bool = False
    """Its entries lead the harness to the `ConversationStore`, which then needs no mounts."""

    def __add__(self, later: "Setup") -> "Setup":
        return Setup(
            self.args + later.args,
            {**self.env, **later.env},
            self.entries + later.entries,
            self.withheld + later.withheld,
            self.after_verb or later.after_verb,
            self.warnings + later.warnings,
            "\n\n".join(filter(None, (self.instructions, later.instructions))),
            self.logins + later.logins,
            self.replaced + later.replaced,
            self.links_to_store or later.links_to_store,
        )


class Store(Protocol):
    def __call__(self, folder: Literal["mcp", "notes"], suffix: str, text: str) -> Path:
        """Keep `text` in a 0600 file, named by its content, that this seat can read and never write."""


class Skills(NamedTuple):
    """What a staged home's seat is to get, and not to get."""

    staged: Mapping[str, Path] = {}
    """Where each skill that is linked in the home really is, by name."""
    unwanted: tuple[Path, ...] = ()
    """Skills in the user's own directories that the seat must not load, such as other roles'."""


class Seat(NamedTuple):
    """One launch, as an adapter sees it."""

    world: World
    role: str
    arguments: Arguments
    store: Store
    home: Path | None = None
    """The session home. None at repo scope, and after `runtime-home` failed."""
    staged: bool = False
    """We stage `home`, so a `Setup` may have entries. False for one that the caller prepared."""
    skills: Skills = Skills()
    reach: Reach | None = None
    """What our sandbox lets the seat touch, less its own home. None if it has no sandbox of ours."""
    dry_run: bool = False
    conversations: Path | None = None
    """The directory of its `ConversationStore`. None if it uses the real store, as a seat with no sandbox does."""
    lacks_mounts: bool = False
    """Its sandbox cannot put that store's directories in the place of the real ones."""
    is_nested: bool = False
    """It runs inside another seat's sandbox, so it can use only those real directories that its parent has."""
    is_role: bool = True
    """False for a sandboxed launch with no role, which starts the user's own servers."""
    is_secret: IsSecret = lambda name, value: False
    """Whether a setting or variable with this name and value is to stay out of the seat."""

    @property
    def prepared_home(self) -> Path | None:
        """The home that the caller prepared, if any. Only that kind becomes `HOME`."""
        return None if self.staged else self.home


class Personal(NamedTuple):
    """The user's own context for this harness, in the real home."""

    instructions: tuple[Path, ...] = ()
    """The global instruction files that the bare harness loads and a staged home would hide."""
    skills: tuple[Path, ...] = ()
    """Directories of skills, the winner of a shared name first."""


class Footprint(NamedTuple):
    """What a harness touches outside the workspace and the session home."""

    writable: tuple[Path, ...] = ()
    """Directories of its login and history, and those the caller gave it."""
    made: tuple[Path, ...] = ()
    """Directories in those that a launch makes in any case. Made before anything is read, they outdate no plan."""
    pinned: tuple[Path, ...] = ()
    """Paths beneath `writable`, present or not, that the bare harness would obey or run."""
    logins: tuple[Path, ...] = ()
    """Hidden from seats of other harnesses."""
    server_secrets: tuple[Path, ...] = ()
    """Its own files that define MCP servers. Hidden from every seat with a staged home."""
    private_settings: tuple[Path, ...] = ()
    """Its own files that may hold others' secrets or other projects' entries. Its seats get copies without those."""
    project_settings: tuple[str, ...] = ()
    """Workspace paths whose content the harness runs."""
    hosts: tuple[str, ...] = ()
    """The configured provider's API and login hosts."""
    grants: tuple[str, ...] = ()
    """Named grants that the configured provider needs, such as `aws`."""
    unless_filed: tuple[str, str] | None = None
    """A grant and a login's name. The grant is needed only while a file that seats can change lacks that login."""
    variables: tuple[str, ...] = ()
    """Credential variables that it logs in with."""
    stand_ins: Mapping[str, Literal["directory", "remove"] | bytes] = {}
    """By name, what to do about an absent pin (see `Rule.absent`), where its name does not say."""
    reads: tuple[Path, ...] = ()
    """The user's set-up that it loads, wherever links lead. One beneath `writable` must be pinned also when absent."""
    runs: tuple[str, ...] = ()
    """The command lines that the user's set-up has it run, such as hooks and a status line."""
    login_helpers: tuple[str, ...] = ()
    """Those of `runs` that print its own login. Their scripts keep their secret values."""
    copies: Mapping[Path, bytes | Callable[[IsSecret], bytes | None]] = {}
    """Files among `reads` that hold others' secrets, such as MCP servers', and what a seat gets in their place.

    A function gets the rule for telling a secret, and returns None if the file has none.
    """

    def stand_in(self, pin: Path) -> Literal["directory", "remove"] | bytes:
        """The placeholder for an absent pin. The bare harness must treat it as it treats no file."""
        empty = b"{}\n" if pin.suffix == ".json" else b""
        return self.stand_ins.get(pin.name, empty if "." in pin.name else "directory")


class ConversationStore(NamedTuple):
    """How confined seats get their repository's conversations and no others, where the real store mixes projects.

    They use a directory that belongs to the repository and outlasts them. Entries are carried between it and the real
    store before each launch, if either has changed, and when a seat ends.
    """

    carrier: str
    """The name of the module that does so: see `shared.carrying`."""
    places: Mapping[str, Path]
    """What the carrier needs to know, such as where the real store is."""
    writable: tuple[str, ...] = ("",)
    """The store's directories that seats write. None may hold one of `replaced`, which a seat could then swap."""
    databases: tuple[Path, ...] = ()
    """Real SQLite databases in WAL mode that the seat would otherwise see. They are closed with their journals."""
    closed: Mapping[Path, Literal["directory"] | bytes | None] = {}
    """Real paths that the seat would otherwise see, each with its placeholder for while it is absent."""
    replaced: Mapping[Path, str] = {}
    """Real paths, each with the path in the store that the seat finds in its place. It needs mounts."""
    linked: Mapping[Path, str] = {}
    """The planner moves `replaced` here for a seat that has links in place of mounts."""
    shared: tuple[Path, ...] = ()
    """Real directories directly beneath those that hold only this repository's, and stay the real ones."""
    variables: Mapping[str, str] = {}
    """These send the harness to the store, also where a seat of another harness was granted it."""
    logins: tuple[Login, ...] = ()
    """Those that lie beneath `closed`."""


class Belongings(NamedTuple):
    """The part of a `Footprint` that seats of other harnesses must not get. No field has a default."""

    writable: tuple[Path, ...]
    logins: tuple[Path, ...]
    server_secrets: tuple[Path, ...]
    project_settings: tuple[str, ...]
    variables: tuple[str, ...]
    is_complete: bool
    """False if the user's settings may name further secrets, which only `Adapter.footprint` can find."""

    def footprint(self, pinned: tuple[Path, ...]) -> Footprint:
        return Footprint(pinned=pinned, **{key: value for key, value in self._asdict().items() if key != "is_complete"})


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

    def has_own_sandbox(self, world: World, arguments: Arguments) -> bool:
        """Whether it surely confines its commands. Ours may then be off, so a checkout must not make this true."""
        return False

    def own_sandbox_mounts_proc(self, world: World) -> bool:
        """Whether that sandbox fails where it cannot mount a `/proc` of its own."""
        return False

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
