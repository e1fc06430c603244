"""What a harness keeps and touches outside the workspace."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from harness_adapters.protocol.setup import IsSecret, Login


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
