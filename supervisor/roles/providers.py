"""The sources that the host's checkouts and catalogues, and the org's providers, give to one role."""

import os
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput
from policies.membership import package_roots
from policies.roles.catalogues import Catalogue, load_catalogues
from policies.roles.composition import Source
from policies.roles.host_config import HostConfig
from policies.roles.role_graph import Use, select
from policies.roles.roster import Roster
from policies.world import World
from supervisor.roles.provider_root import SKILLS_PATH, SkillDirectory, provider_source
from supervisor.roles.repository_plan import ChosenRepository, RepositoryPlan
from supervisor.roles.team_packages import team_sources


class RoleSources(NamedTuple):
    sources: tuple[Source, ...] = ()
    repositories: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def role_sources(world: World, host: HostConfig | None, roster: Roster, role_slug: str) -> RoleSources:
    own = _hosts_sources(world, host, roster, role_slug) if host and host.operating_context else RoleSources()
    warnings = list(own.warnings)
    sources = team_sources(world, package_roots(world), roster, role_slug, warnings)
    return RoleSources((*own.sources, *sources), own.repositories, tuple(warnings))


def _hosts_sources(world: World, host: HostConfig, roster: Roster, role_slug: str) -> RoleSources:
    plan = RepositoryPlan.of(world, host, roster)
    selections = plan.for_role(role_slug)
    nearer = _nearer_checkouts(world, plan.root, [each.identity for each in selections])
    sources: list[Source] = []
    warnings: list[str] = []
    for each in selections:
        checkout = nearer.get(each.identity, plan.root / each.identity)
        if _is_usable(world, each, checkout, warnings):
            source_id = _source_id(each.identity)
            source = provider_source(world, source_id, checkout, roster, role_slug, warnings, each.selectors)
            if source.skills or source.excluded:
                sources.append(source)
    if orgs := plan.orgs(role_slug):
        catalogues = load_catalogues(world, host)
        for use in orgs:
            sources += _org_sources(world, use, catalogues, {source.id for source in sources}, warnings)
    return RoleSources(tuple(sources), tuple(each.identity for each in selections), tuple(warnings))


def _source_id(identity: str) -> str:
    return identity.replace("/", "--")


def _nearer_checkouts(world: World, root: Path, identities: list[str]) -> dict[str, Path]:
    """Find these repositories in a second tree of checkouts around the working directory, whose skills then win."""
    for up in (world.cwd, *world.cwd.parents):
        if up == root:
            break
        # Owners first: most ancestors then cost a warm launch one path for each owner.
        owners = {
            owner for owner in {each.partition("/")[0] for each in identities} if world.kind(up / owner) != "absent"
        }
        candidates = (each for each in identities if each.partition("/")[0] in owners)
        if found := {each: up / each for each in candidates if _is_own_tree(world, up, each)}:
            return found
    return {}


def _is_own_tree(world: World, up: Path, identity: str) -> bool:
    # Anyone can plant a tree in a shared ancestor such as /tmp.
    if world.kind(up / identity / SKILLS_PATH) != "directory":
        return False
    status = world.status(up / identity.partition("/")[0])
    return status is not None and status[0] in (0, os.getuid())


def _is_usable(world: World, selection: ChosenRepository, checkout: Path, warnings: list[str]) -> bool:
    use = selection.use
    if use is None:
        return True
    needed = checkout / SKILLS_PATH if use.definition.is_provider else checkout
    if world.kind(needed) == "directory":
        return True
    if use.required:
        raise BadInput(f"{use.place}: required provider {selection.identity} is missing: no {needed}; clone it there")
    warnings.append(f"optional repository {selection.identity} is left out: no {needed}")
    return False


def _org_sources(
    world: World, use: Use, catalogues: list[Catalogue], taken: set[str], warnings: list[str]
) -> list[Source]:
    org = use.definition
    owned = [each for each in catalogues if each.owner.lower() == org.location.lower()]
    if not owned:
        raise BadInput(f"{use.place}: the catalogue manifest lists nothing of {org.location}; add it or remove use-org")
    for each in owned:
        if world.kind(each.directory) != "directory":
            raise BadInput(f"{use.place}: catalogue {each.identity} is missing from {each.directory}; fetch it again")
    directories = [SkillDirectory.at(world, each.directory, each.directory) for each in owned]
    # Patterns apply to the whole org, so each need match in only one of its catalogues.
    selected = select({name: None for directory in directories for name in directory.kinds}, org.skills, use.skills)
    sources = []
    for catalogue, directory in zip(owned, directories, strict=True):
        source_id = _source_id(catalogue.identity)
        while source_id in taken:
            source_id += "--org"
        if skills := directory.skills(selected, "SKILL.md", f"matches the patterns of org {org.name}", warnings):
            excluded = directory.others(selected, source_id, f"outside the patterns of org {org.name}")
            sources.append(Source(source_id, catalogue.directory, tuple(skills), excluded=tuple(excluded)))
            taken.add(source_id)
    return sources
