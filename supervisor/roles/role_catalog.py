"""Roles as terminals read them: the answers of `catalog roles --json` and `overlay --json`."""

from typing import Any

from harness_adapters import HARNESSES, all_declarations
from policies.errors import BadInput, unknown
from policies.roles.composition import DEFAULT_TIER
from policies.roles.roster import Role, Roster
from policies.roles.roster_entities import Emblem, Name, Personality, SeatEntry


def catalog_of(roster: Roster) -> dict[str, Any]:
    return {
        "format": "agent-compose.catalog.v1",
        "items": [catalog_item(roster, role) for role in roster.roles.values()],
    }


def catalog_item(roster: Roster, role: Role) -> dict[str, Any]:
    identity = role.identity or Name()
    color = roster.color_of(role)
    return {
        "slug": role.slug,
        "display_name": role.title,
        "purpose": role.purpose,
        "skill": role.skill_id,
        "aliases": role.aliases,
        "identity": {"name": identity.name or role.title, "alternates": identity.alternates},
        "seats": seats_of(role),
        "personalities": [each.slug for each in roster.personalities_of(role)],
        "favorite_color": color,
        "background": _background(color),
        "archived": role.archived,
    }


def overlay_of(roster: Roster, name: str, harness: str, expression: str) -> dict[str, Any]:
    role = roster.role(name)
    identity = roster.identity_of(role)
    # Every role launches on every harness, whatever seats it lists.
    seats = {each: _seat_fields(role, SeatEntry(harness=each)) for each in HARNESSES}
    seats |= {seat[by]: seat for by in ("harness", "key") for seat in seats_of(role) if seat[by]}
    if harness not in seats:
        raise BadInput(unknown("seat", harness, seats))
    return {
        "format": "agent-compose.overlay.v1",
        "schema_version": 1,
        "person": roster.name,
        "role": name,  # the caller compares it with what it asked for, alias or not
        "role_display_name": role.title,
        "purpose": role.purpose,
        "stance": role.stance,
        "seat": seats[harness],
        "annotation": identity.seat_name(harness),
        "outro": role.outro,
        "expression": expression,
        "favorite_color": identity.color,
        "background": _background(identity.color),
        "personalities": [personality_fields(each, identity.color) for each in roster.personalities_of(role)],
    }


def seats_of(role: Role, name: str | None = None) -> list[dict[str, str]]:
    """The role's seats. Terminals launch only listed ones, so a role that lists none has one for each harness."""
    seats = [*role.agents, *role.seats] or [
        SeatEntry(harness=each.name) for each in all_declarations() if each.uses_mcp
    ]
    return [_seat_fields(role, seat, name) for seat in seats]


def _seat_fields(role: Role, seat: SeatEntry, name: str | None = None) -> dict[str, str]:
    return {
        **seat.model_dump(exclude_defaults=True),
        "key": seat.key or seat.harness,
        "harness": seat.harness,
        "name": name or seat.name or (role.identity and role.identity.name) or role.title,
        "tier": seat.tier or (role.model_tier or (DEFAULT_TIER,))[0],
    }


def personality_fields(personality: Personality, role_color: str) -> dict[str, Any]:
    return {
        "name": personality.slug,
        "color": personality.color or role_color,
        "emblem": (personality.emblem or Emblem()).model_dump(),
        **personality.model_dump(include={"species", "motif", "geometry", "body", "sound_mark"}),
    }


def _background(color: str) -> str:
    """A near-black with a tint of the role's colour."""
    return "#" + bytes(14 + channel // 9 for channel in bytes.fromhex(color[1:])).hex()
