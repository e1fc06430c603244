"""The words that tell a model who it is."""

from policies.roles.composition import Composition, Identity
from policies.roles.roster import Duty, Role, Roster
from policies.roles.roster_entities import Act, Voice


def instructions_for(roster: Roster, role: Role, identity: Identity, composition: Composition, role_text: str) -> str:
    """The whole instructions file. `role_text` is the role skill's body: a model may never open the skill."""
    personalities = roster.personalities_of(role)
    duties = roster.duties_of(role, composition.boundary_omit)
    who = f"{identity.name}, the {identity.display_name}" if identity.name else f"the {identity.display_name}"
    acts = [*role.acts, *(act for each in personalities for act in each.acts)]
    parts = [
        composition.operating_base,
        f"# Your role: {role.slug}",
        f"You are {who}. {role.purpose}",
        "This role is fixed for the session. For work that belongs to another role, say so and name that role.",
        role_text if role_text.strip() != role.purpose else "",
        role.briefing if role.briefing != role_text.strip() else "",
        _section("Personality", [_described(each.slug, each.voice) for each in personalities]),
        _section("Voice", _voice(role.voice) + _wording(role)),
        _section("Boundaries", [_duty(duty) for duty in duties]),
        _section("Guardrail", [roster.guardrails[role.guardrail].card] if role.guardrail else []),
        _section("Habits", [_act(act) for act in acts]),
        _section("Nearby roles", [f"{each.role}: {each.reason}".removesuffix(": ") for each in role.adjacents]),
        roster.invariant,
        *(text for source in composition.sources for _, text in source.instructions),
        composition.appendix,
    ]
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"


def _section(title: str, items: list[str]) -> str:
    return "\n".join([f"## {title}", "", *(f"- {item}" for item in items)]) if items else ""


def _described(name: str, voice: Voice | None) -> str:
    return "\n  - ".join([f"**{name}**", *_voice(voice)])


def _voice(voice: Voice | None) -> list[str]:
    if voice is None:
        return []
    labelled = {
        "Manner": voice.summary,
        "Person": voice.person,
        "Cadence": voice.cadence,
        "Prefer": ", ".join(voice.prefer),
        "Avoid": ", ".join(voice.avoid),
        "Signature": voice.tell,
    }
    return [f"{label}: {text}" for label, text in labelled.items() if text]


def _wording(role: Role) -> list[str]:
    if role.copy_contract is None:
        return []
    where = f" ({role.copy_contract.scope})" if role.copy_contract.scope else ""
    return [
        f'Never write "{rule["term"]}"{where}' + (f'; write "{rule["prefer"]}"' if "prefer" in rule else "")
        for rule in role.copy_contract.forbid
        if "term" in rule
    ]


def _duty(duty: Duty) -> str:
    boundary = duty.boundary
    elsewhere = f"leave it to the {boundary.owner} role" if boundary.owner else "leave it to the user"
    stance = {
        "own": "This is yours.",
        "scoped": f"Yours only for: {duty.scope.rstrip('.')}. Beyond that, {elsewhere}.",
        "defer": f"Not yours: {elsewhere}.",
    }[duty.side]
    acts = [_act(act) for act in boundary.acts if act.side in ("", duty.side)]
    return "\n  - ".join([f"**{boundary.slug}**: {boundary.summary.rstrip('.')}. {stance}", *acts])


def _act(act: Act) -> str:
    return f"`{act.tool}`: {act.text}" if act.tool else act.text
