"""What an adapter adds to a launch: arguments, variables and the entries of a staged home."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from policies.mcp.servers import Server
from policies.world import World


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
    is_covered: bool = False
    """The real directory stays open, and only a mount hides this file. The harness has to write it in place."""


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
