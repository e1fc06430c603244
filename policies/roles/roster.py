"""A loaded roster, and what each of its roles is given."""

import colorsys
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from policies.errors import BadInput, unknown
from policies.roles.composition import Identity, Source
from policies.roles.roster_entities import Boundary, Entity, Guardrail, Personality, Role

__all__ = ["CONFIG_BUILDER", "Duty", "Origin", "Role", "Roster"]

CONFIG_BUILDER = "config-builder"
"""The role of the settings interview."""


class Origin(NamedTuple):
    """Where an entity is defined."""

    root: Path
    link_root: Path
    """No link in the package may lead out of it."""
    file: Path
    directory: Path | None
    """The entity's own directory, in shapes that give it one."""


class Duty(NamedTuple):
    """How a role stands to a boundary."""

    boundary: Boundary
    side: Literal["own", "scoped", "defer"]
    scope: str = ""


@dataclass(frozen=True)
class Roster:
    name: str
    source: str
    """Its id in a bundle, which also covers the personalities that it borrows."""
    roles: dict[str, Role]
    personalities: dict[str, Personality]
    boundaries: dict[str, Boundary]
    guardrails: dict[str, Guardrail]
    origins: dict[tuple[str, str], Origin]
    """By kind and slug."""
    invariant: str = ""
    shared: tuple[Source, ...] = ()
    """The `skills/` of each layer, which every role gets."""
    built_in: dict[str, Role] = field(default_factory=dict)
    """Roles that launch with any roster, and that no listing offers."""

    @cached_property
    def _slugs(self) -> dict[str, str]:
        aliases = {alias: slug for slug, role in self.roles.items() for alias in role.aliases}
        return aliases | {slug: slug for slug in self.roles | self.built_in}

    def slug_for(self, name: str) -> str | None:
        return self._slugs.get(name.lower())

    def role(self, name: str) -> Role:
        slug = self.slug_for(name)
        if slug is None:
            raise BadInput(unknown("role", name, self.roles))
        return self.built_in.get(slug) or self.roles[slug]

    def origin(self, entity: Entity) -> Origin:
        return self.origins[entity.kind, entity.slug]

    @cached_property
    def skill_ids(self) -> frozenset[str]:
        """Every skill id of every role."""
        ids = {skill.id for source in self.shared for skill in source.skills}
        for role in self.roles.values():
            ids.update(self.skill_ids_of(role))
        return frozenset(ids)

    def skill_ids_of(self, role: Role) -> list[str]:
        """The skills that make the role what it is, without those that every role gets."""
        return [*(entity.skill_id for entity in self.entities_of(role)), *role.methods]

    def personalities_of(self, role: Role) -> list[Personality]:
        return [self.personalities[slug] for slug in dict.fromkeys(role.personalities)]

    def duties_of(self, role: Role, omit: tuple[str, ...] = ()) -> list[Duty]:
        """Every boundary that the role declares, scopes or owns."""
        duties = {slug: Duty(self.boundaries[slug], "defer") for slug in role.boundaries}
        for scoped in role.scoped_boundaries:
            duties[scoped.boundary] = Duty(self.boundaries[scoped.boundary], "scoped", scoped.scope)
        for slug, boundary in self.boundaries.items():
            if any(self.slug_for(owner) == role.slug for owner in (boundary.owner or "", *boundary.co_owners)):
                duties[slug] = Duty(boundary, "own")
        for name in omit:
            if name.lower() not in duties:
                raise BadInput(f"boundary-omit for role {role.slug}: {unknown('boundary', name, duties)}")
        omitted = {name.lower() for name in omit}
        return [duty for slug, duty in duties.items() if slug not in omitted]

    def entities_of(self, role: Role, omit: tuple[str, ...] = ()) -> list[Entity]:
        """The role and everything that it brings a skill for."""
        guardrails = [self.guardrails[role.guardrail]] if role.guardrail else []
        boundaries = [duty.boundary for duty in self.duties_of(role, omit)]
        return [role, *self.personalities_of(role), *boundaries, *guardrails]

    def color_of(self, role: Role) -> str:
        """Its own colour, else the blend of its personalities', else a hue that its name picks."""
        colors = [role.color] if role.color else [each.color for each in self.personalities_of(role) if each.color]
        if colors:
            channels = zip(*(bytes.fromhex(color[1:]) for color in colors), strict=True)
            return "#" + bytes(sum(channel) // len(colors) for channel in channels).hex()
        hue = zlib.crc32(role.slug.encode()) % 360 / 360
        return "#" + bytes(round(255 * channel) for channel in colorsys.hls_to_rgb(hue, 0.6, 0.55)).hex()

    def identity_of(self, role: Role, omit: tuple[str, ...] = (), name: str | None = None) -> Identity:
        """`name` replaces the role's own, on every harness."""
        personalities = self.personalities_of(role)
        duties = self.duties_of(role, omit)
        seats = () if name else (*role.seats, *role.agents)
        return Identity(
            role=role.slug,
            display_name=role.title,
            purpose=role.purpose,
            name=name or (role.identity and role.identity.name) or None,
            seat_names={seat.harness: seat.name for seat in seats if seat.harness and seat.name},
            color=self.color_of(role),
            personalities=tuple(each.slug for each in personalities),
            boundaries=tuple(duty.boundary.slug for duty in duties),
            verbs=tuple(dict.fromkeys(verb for each in personalities for verb in each.verbs)),
            tips=(role.purpose, *(act.text for act in role.acts)),
            aliases=role.aliases,
        )
