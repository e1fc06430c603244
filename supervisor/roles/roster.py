"""Finding the roster and putting its layers and libraries together."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness_adapters import HARNESSES
from policies.errors import BadInput, unknown
from policies.formats.documents import validate
from policies.membership import package_roots
from policies.roles.composition import CORE, PersonChoice, Skill, Source
from policies.roles.host_config import HostConfig, host_path, load_host_config
from policies.roles.roster import CONFIG_BUILDER, Origin, Roster
from policies.roles.roster_entities import Boundary, Entity, Guardrail, Personality, Role, derived
from policies.sandbox import domains
from policies.sandbox.terms import check_grant
from policies.world import World, expand
from supervisor.roles.link_guard import ANYWHERE
from supervisor.roles.person_packages import Package, RawEntity, read_package
from supervisor.roles.team_packages import is_person_package

EMBEDDED = Path(__file__).with_name("roster_core")
_CORE_ROOTS = (EMBEDDED, ANYWHERE)
_INTERVIEW = EMBEDDED / "built_in/role-config-builder"
# Here and not in a file, which every launch would have to read.
_INTERVIEWER = {
    "role": CONFIG_BUILDER,
    "purpose": "Interview the user, and propose the workspace config that they want.",
    "reach": {"workspace": "read"},
}

E = TypeVar("E", bound=Entity)
RawEntities = dict[tuple[str, str], RawEntity]


def choose_person(world: World, host: HostConfig | None) -> PersonChoice:
    if host is None:
        return PersonChoice()
    return PersonChoice(
        source=host_path(world, host.person_source) if host.person_source else None,
        external_only=host.person_policy == "external-only",
        libraries=tuple(CORE if text == CORE else host_path(world, text) for text in host.personality_libraries),
    )


def current_roster(world: World, source: Path | None = None) -> Roster:
    """The roster that the host config chooses, or the package that a `--person-source` names."""
    if source is not None:
        return load_roster(world, PersonChoice(world.cwd / source))
    return load_roster(world, choose_person(world, load_host_config(world)))


def own_roster(world: World) -> Roster:
    """The roster that the host config chooses, without the org's roles."""
    return _chosen_roster(world, choose_person(world, load_host_config(world)))


def displaced_roles(world: World) -> list[str]:
    """The roles that the user has defined, and for which the org's of the same name are used."""
    own, joined = own_roster(world), current_roster(world)
    origins = {slug: own.origins[role.kind, slug] for slug, role in own.roles.items()}
    return [
        slug
        for slug, origin in origins.items()
        if origin.root != EMBEDDED and origin != joined.origins[own.roles[slug].kind, slug]
    ]


def load_roster(world: World, choice: PersonChoice) -> Roster:
    """The chosen roster, joined by the org's roles."""
    own, roots = _chosen_roster(world, choice), package_roots(world)
    return _joined(own, team_roster(world, roots)) if roots else own


def team_roster(world: World, roots: Sequence[Path]) -> Roster:
    """The org's person packages over the embedded roster, the same on every machine. A later one wins."""
    layers = [read_package(world, root, ("overlay", "person")) for root in roots if is_person_package(world, root)]
    core = read_package(world, EMBEDDED, ("person",), ANYWHERE)
    roster = _roster_of(world, PersonChoice(), [*layers[::-1], core])
    return replace(roster, invariant="\n\n".join(layer.invariant for layer in layers if layer.invariant))


def _joined(own: Roster, team: Roster) -> Roster:
    """What the org defines wins, since its policy names it. What its roles only borrow fills gaps."""
    defined = {key for key, origin in team.origins.items() if origin.root != EMBEDDED}
    roles = [role for role in team.roles.values() if (role.kind, role.slug) in defined]
    borrowed = {(entity.kind, entity.slug) for role in roles for entity in team.entities_of(role)}
    taken = defined | (borrowed - own.origins.keys())

    def both(ours: dict[str, E], theirs: dict[str, E]) -> dict[str, E]:
        return ours | {slug: entity for slug, entity in theirs.items() if (entity.kind, slug) in taken}

    return replace(
        own,
        roles=both(own.roles, team.roles),
        personalities=both(own.personalities, team.personalities),
        boundaries=both(own.boundaries, team.boundaries),
        guardrails=both(own.guardrails, team.guardrails),
        origins=own.origins | {key: team.origins[key] for key in taken},
        invariant="\n\n".join(filter(None, (own.invariant, team.invariant))),
        shared=(*own.shared, *(each._replace(id=own.source) for each in team.shared if each.root not in _CORE_ROOTS)),
    )


def _chosen_roster(world: World, choice: PersonChoice) -> Roster:
    if choice.source is not None:
        layers = [read_package(world, choice.source, ("person",))]
    elif choice.external_only:
        raise BadInput("the person policy is external-only and no person source is named; name one")
    else:
        layers = _default_layers(world)
    return _roster_of(world, choice, layers)


def _roster_of(world: World, choice: PersonChoice, layers: list[Package]) -> Roster:
    name = layers[-1].name
    source = f"person:{name}" if choice.source else f"roster:{name}"
    raw_entities: RawEntities = {}
    origins: dict[tuple[str, str], Origin] = {}
    for packages, lending in ((_libraries(world, choice, layers), True), (layers[::-1], False)):
        for package in packages:
            for key, raw in package.raw_entities.items():
                if not lending or key[0] == Personality.kind:
                    raw_entities[key] = raw
                    origins[key] = Origin(package.root, package.link_root, raw.file, raw.directory)
    if taken := raw_entities.get((Role.kind, CONFIG_BUILDER)):
        raise BadInput(f"{taken.file}: {CONFIG_BUILDER} is the role of `agent-compose settings`; rename yours")
    origins[Role.kind, CONFIG_BUILDER] = Origin(EMBEDDED, EMBEDDED, _INTERVIEW, _INTERVIEW)
    shared = [Source(source, layer.link_root, layer.skills, yields=True) for layer in layers if layer.skills]
    if layers[-1].root != EMBEDDED and not choice.external_only:
        shared.append(Source(source, EMBEDDED, (Skill("settings", EMBEDDED / "skills/settings"),), yields=True))
    roster = Roster(
        name=name,
        source=source,
        roles=_entities(Role, _with_parents(raw_entities)),
        personalities=_entities(Personality, raw_entities),
        boundaries=_entities(Boundary, raw_entities),
        guardrails=_entities(Guardrail, raw_entities),
        origins=origins,
        invariant=next((layer.invariant for layer in layers if layer.invariant), ""),
        shared=tuple(shared),
        built_in={CONFIG_BUILDER: Role.model_validate(_INTERVIEWER)},
    )
    if not roster.roles:
        raise BadInput(f"{layers[0].root}: no role is defined; add one, or run `agent-compose init`")
    _check_references(roster)
    _check_reach(roster)
    return roster


def _default_layers(world: World) -> list[Package]:
    """The first roster in the lookup order, then each one that it layers over."""
    roots = [
        world.state / "roster",
        Path(sys.prefix, "share/agent-compose/roster"),
        Path(sys.executable).with_name("roster"),
        EMBEDDED,
    ]
    link_roots: dict[Path, Path] = dict.fromkeys(roots, ANYWHERE)
    if named := world.variable("AGENT_COMPOSE_ROSTER"):
        roots.insert(0, expand(world, named, world.cwd))
        if not world.entries(roots[0], ignore=(".",)):
            raise BadInput(f"AGENT_COMPOSE_ROSTER: no roster in {roots[0]}; unset it and run `agent-compose init`")
    layers = []
    for root in dict.fromkeys(roots):
        if world.entries(root, ignore=(".",)):
            layers.append(read_package(world, root, ("overlay", "person"), link_roots.get(root)))
            if not layers[-1].manifest.layers_over:
                break
    return layers


def _libraries(world: World, choice: PersonChoice, layers: list[Package]) -> list[Package]:
    """Packages that lend their personalities. A later one wins."""
    core = _default_layers(world)[::-1] if CORE in choice.libraries else []
    roots = [*(root for layer in layers for root in layer.libraries), *choice.libraries]
    packages = [read_package(world, root, ("library",)) for root in dict.fromkeys(roots) if isinstance(root, Path)]
    seen: RawEntities = {}
    for package in packages:
        for key, raw in package.raw_entities.items():
            if seen.setdefault(key, raw).data != raw.data:
                raise BadInput(f"{raw.file}: {key[0]} {key[1]!r} differs in {seen[key].file}; rename one")
    return core + packages


def _with_parents(raw_entities: RawEntities) -> RawEntities:
    roles = {slug: raw for (kind, slug), raw in raw_entities.items() if kind == Role.kind}
    complete: RawEntities = {}
    for slug, raw in roles.items():
        name = raw.data.get("derives")
        if isinstance(name, str):
            parent = roles.get(name.lower())
            if parent is None:
                raise BadInput(f"{raw.file}: derives: {unknown('role', name, roles)}")
            if parent.data.get("derives"):
                raise BadInput(f"{raw.file}: derives: {name!r} itself derives; name a role that does not")
            validate(Role, parent.data, parent.file)  # so that a fault is blamed on the file that has it
            raw = raw._replace(data=derived(parent.data, raw.data))
        complete[Role.kind, slug] = raw
    return complete


def _entities(model: type[E], raw_entities: RawEntities) -> dict[str, E]:
    entities = [validate(model, raw.data, raw.file) for (kind, _), raw in raw_entities.items() if kind == model.kind]
    return {entity.slug: entity for entity in sorted(entities, key=lambda each: (each.order, each.slug))}


def _check_reach(roster: Roster) -> None:
    """Refuse the entries with which no seat could start. `config lint` finds those that only match nothing."""
    for role in roster.roles.values():
        key = "allow"
        try:
            for word in role.reach.allow if role.reach else ():
                check_grant(word, HARNESSES)
            key = "network.allow"
            for entry in (role.reach and role.reach.network and role.reach.network.allow) or ():
                domains.split(entry)
        except BadInput as error:
            raise BadInput(f"{roster.origin(role).file}: reach.{key}: {error}") from None


def _check_references(roster: Roster) -> None:
    for role in roster.roles.values():
        file = roster.origin(role).file
        for noun, names, known in (
            ("personality", role.personalities, roster.personalities),
            ("boundary", (*role.boundaries, *(each.boundary for each in role.scoped_boundaries)), roster.boundaries),
            ("guardrail", (role.guardrail,) if role.guardrail else (), roster.guardrails),
        ):
            for name in names:
                if name not in known:
                    raise BadInput(f"{file}: role {role.slug}: {unknown(noun, name, known)}")
        for alias in role.aliases:
            # A role of that very name wins, so an overlay may take a word that the roster beneath uses as an alias.
            if (other := roster.slug_for(alias)) not in (role.slug, alias):
                raise BadInput(f"{file}: alias {alias!r} also belongs to role {other}; remove it from one")
