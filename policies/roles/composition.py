"""What goes into a bundle, the bundle itself, and the identity that it gives a seat."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Final, Literal, NamedTuple, get_args

Delivery = Literal["native-skills", "compiled"]
ModelTier = Literal["frontier", "commodity", "oss"]
MODEL_TIERS: tuple[ModelTier, ...] = get_args(ModelTier)
DEFAULT_TIER = MODEL_TIERS[0]
CORE: Final = "roster:core"
FOR_EVERY_ROLE = "given to every role"
EXECUTABLE = "+x"
"""Ends the digest of an executable file."""


class PersonChoice(NamedTuple):
    """Which roster to load. With no `source`, the default one."""

    source: Path | None = None
    external_only: bool = False
    libraries: tuple[Path | Literal["roster:core"], ...] = ()


@dataclass(frozen=True)
class Decision:
    """One line of a bundle's trace."""

    subject: str
    kind: str
    source: str
    outcome: Literal["selected", "excluded", "shadowed", "delivered"]
    reason: str


class Skill(NamedTuple):
    id: str
    directory: Path
    entry: str = "SKILL.md"
    """The file that is delivered as `SKILL.md`."""
    reason: str = FOR_EVERY_ROLE
    omit: tuple[str, ...] = ()
    """Entries of `directory` that are no part of the skill."""


class Source(NamedTuple):
    """What one provider gives to the role being composed."""

    id: str
    root: Path
    """No link in a skill may lead out of it."""
    skills: tuple[Skill, ...] = ()
    instructions: tuple[tuple[str, str], ...] = ()
    """Pairs of id and text."""
    excluded: tuple[Decision, ...] = ()
    yields: bool = False
    """Its skills give way to others of the same id. Otherwise two that differ are an error."""


class Composition(NamedTuple):
    """Everything, beside the roster, that decides a bundle."""

    role: str
    delivery: Delivery = "native-skills"
    model_tier: str = DEFAULT_TIER
    sources: tuple[Source, ...] = ()
    repositories: tuple[str, ...] = ()
    """The `owner/repo` of each repository that the role is given."""
    operating_base: str = ""
    appendix: str = ""
    boundary_omit: tuple[str, ...] = ()
    identity_name: str | None = None


@dataclass(frozen=True)
class Identity:
    """A composed role as the card and a harness's interface show it."""

    role: str
    display_name: str
    purpose: str
    name: str | None
    """The role identity's name."""
    seat_names: dict[str, str]
    """Names that differ by harness."""
    color: str
    """`#RRGGBB`."""
    personalities: tuple[str, ...] = ()
    boundaries: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()
    tips: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    def seat_name(self, harness: str) -> str:
        name = self.seat_names.get(harness) or self.name
        return f"{name} ({self.display_name})" if name else self.role


def digest_of(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"


class Content(NamedTuple):
    """A file in memory."""

    data: bytes
    mode: int = 0o644

    @property
    def executable(self) -> bool:
        return bool(self.mode & 0o100)

    @property
    def digest(self) -> str:
        return digest_of(self.data) + (EXECUTABLE if self.executable else "")


Tree = dict[str, Content]
"""Files by relative path."""


class Bundle(NamedTuple):
    """A verified bundle on disk."""

    directory: Path
    reused: bool
    identity: Identity
    delivery: Delivery
    instructions: str
    """The document for a harness's instruction load point: `compiled.md` under that delivery."""
    skills: dict[str, Path]
    """Each skill's directory inside the bundle, by id."""
    warnings: tuple[str, ...] = ()
    trees: Mapping[str, Tree] = {}
    """Each skill's files as they were verified, by id."""
    sources: tuple[str, ...] = ()
