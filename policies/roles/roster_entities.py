"""The files of a person package: roles, personalities, boundaries, guardrails and the manifest."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from policies.formats.documents import Many, Model
from policies.roles.composition import ModelTier
from policies.sandbox.reach import ReachRules


def _lowercase(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def is_slug(text: str) -> bool:
    return text.isascii() and text[:1].isalpha() and text.replace("-", "").isalnum() and len(text) <= 58


def _slug(text: str) -> str:
    if not is_slug(text):
        raise ValueError("should be a letter, then letters, digits or dashes, 58 at most")
    return text.lower()


Slug = Annotated[str, AfterValidator(_slug)]
SkillId = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Color = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Tier = Annotated[ModelTier, BeforeValidator(_lowercase)]


class Part(Model):
    # The default engine takes a millisecond to compile each pattern.
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, regex_engine="python-re")

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_unset(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if data.get("color", "") is None:
            raise ValueError('color needs quotes, as in "#4fa3c7", or YAML reads it as a comment')
        return {key: value for key, value in data.items() if value is not None}


class Voice(Part):
    summary: str = ""
    person: str = ""
    cadence: str = ""
    prefer: Many[str] = ()
    avoid: Many[str] = ()
    tell: str = ""


class Act(Part):
    text: str
    tool: str = ""
    side: str = ""


class SeatEntry(Part):
    """How a role is named and launched on one harness."""

    key: str = ""
    harness: Annotated[str, AfterValidator(str.lower)] = ""
    name: str = ""
    tier: str = ""
    pronouns: str = ""
    channel: str = ""
    legal_name: str = ""


class Name(Part):
    name: str = ""
    alternates: Many[str] = ()
    pronouns: str = ""


class Scoped(Part):
    boundary: Slug
    scope: str = ""


class Adjacent(Part):
    role: Slug
    reason: str = ""


class CopyContract(Part):
    scope: str = ""
    forbid: tuple[dict[Literal["term", "prefer"], str], ...] = ()


class Entity(Part):
    kind: ClassVar[str]
    """The key that names it, and the prefix of its directory and its skill."""
    section: ClassVar[str]

    order: int = 100
    skill: SkillId | None = None
    acts: tuple[Act, ...] = ()

    @property
    def slug(self) -> str:
        slug: str = getattr(self, self.kind)
        return slug

    @property
    def skill_id(self) -> str:
        return self.skill or f"{self.kind}-{self.slug}"


class Role(Entity):
    kind = "role"
    section = "roles"

    role: Slug
    purpose: str = Field(min_length=1)
    display_name: str = ""
    aliases: Many[Slug] = ()
    derives: Slug | None = None
    archived: bool = False
    briefing: str = ""
    reach: ReachRules | None = None
    model_tier: Many[Tier] = ()
    methods: Many[SkillId] = ()
    personalities: Many[Slug] = ()
    boundaries: Many[Slug] = ()
    scoped_boundaries: tuple[Scoped, ...] = ()
    guardrail: Slug | None = None
    adjacents: tuple[Adjacent, ...] = ()
    voice: Voice | None = None
    copy_contract: CopyContract | None = None
    identity: Name | None = None
    agents: tuple[SeatEntry, ...] = ()
    seats: tuple[SeatEntry, ...] = ()
    color: Color | None = None
    stance: str = ""
    creature: str = ""
    outro: dict[Literal["clean", "failure"], str] = Field(default_factory=dict)
    # Other tools read these from the same files.
    carried: Any = None
    color_twin: Any = None
    element: Any = None
    pinned_by_default: Any = None

    @field_validator("reach", mode="before")
    @classmethod
    def _as_yaml_reads_it(cls, reach: object) -> object:
        network = reach.get("network") if isinstance(reach, dict) else None
        if isinstance(network, dict) and network.get("allow", ()) is None:
            # This is how a list looks once its entries are commented out, and no list means an open network.
            raise ValueError("network.allow needs domains, or [] for none; an open network has no such key")
        return {**reach, "mode": "off"} if isinstance(reach, dict) and reach.get("mode") is False else reach

    @property
    def title(self) -> str:
        return self.display_name or self.role.replace("-", " ").title()


class Emblem(Part):
    names: Many[str] = ()
    emoji: str = ""


class Personality(Entity):
    kind = "personality"
    section = "personalities"

    personality: Slug
    color: Color | None = None
    voice: Voice | None = None
    verbs: Many[str] = ()
    aliases: Many[str] = ()
    motif: str = ""
    geometry: str = ""
    species: str = ""
    color_word: str = ""
    emblem: Emblem | None = None
    body: dict[str, str] = Field(default_factory=dict)
    sound_mark: dict[str, str] = Field(default_factory=dict)


class Boundary(Entity):
    kind = "boundary"
    section = "boundaries"

    boundary: Slug
    summary: str
    owner: Slug | None = None
    co_owners: Many[Slug] = ()


class Guardrail(Entity):
    kind = "guardrail"
    section = "guardrails"

    guardrail: Slug
    card: str
    role: str = ""
    detector: Any = None
    attests: Any = None


KINDS: tuple[type[Entity], ...] = (Role, Personality, Boundary, Guardrail)


class PackageManifest(Part):
    """`person.yaml`, `library.yaml` or `overlay.yaml`. A small package can list its entities here."""

    person: str = ""
    roster: str = ""
    library: str = ""
    layers_over: Literal["core"] | None = None
    invariant: str = ""
    roles: tuple[dict[str, Any], ...] = ()
    personalities: tuple[dict[str, Any], ...] = ()
    boundaries: tuple[dict[str, Any], ...] = ()
    guardrails: tuple[dict[str, Any], ...] = ()


_NOT_INHERITED = ("role", "order", "skill", "archived", "pinned_by_default", "aliases")


def derived(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Complete a role that `derives` from its parent: maps merge, other values replace, and null deletes."""
    return _merged({key: value for key, value in parent.items() if key not in _NOT_INHERITED}, child)


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _merged(base[key] if isinstance(base.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged
