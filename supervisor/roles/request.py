"""From a request file to the person and the composition that it asks for."""

from pathlib import Path

from policies.errors import BadInput
from policies.formats.kdl import MAX_KDL_BYTES, read_kdl
from policies.roles.composition import Composition, PersonChoice, Source
from policies.roles.host_config import HostConfig
from policies.roles.request import EXTERNAL_ONLY, InnerPath, Request, SourceRequest, request_from
from policies.roles.roster import Roster
from policies.world import World
from supervisor.roles.declaration import declared_source
from supervisor.roles.link_guard import LinkGuard
from supervisor.roles.provider_root import SKILLS_PATH, provider_source
from supervisor.roles.roster import choose_person


def read_request(world: World, path: Path) -> Request:
    path = world.cwd / path
    document = read_kdl(world, path)
    if document is None:
        raise BadInput(f"{path}: no such request file; check the path")
    return request_from(document, path)


def asks_external_only(world: World, path: Path) -> bool:
    """Whether the request forbids a fallback. A broken one counts as forbidding it if it may have meant to."""
    try:
        return read_request(world, path).external_only
    except (BadInput, OSError):
        pass
    try:
        data = world.read(world.cwd / path, MAX_KDL_BYTES) or b""
    except (BadInput, OSError):
        return True
    text = data.replace(b"\0", b"").lower()  # UTF-16 too
    return EXTERNAL_ONLY.encode() in text or b"person-policy" in text


def request_person(world: World, request: Request, host: HostConfig | None) -> PersonChoice:
    if request.person_source is None:
        return choose_person(world, host)
    return PersonChoice(
        _located(world, request, request.person_source),
        request.external_only or bool(host and host.person_policy),
        tuple(each if isinstance(each, str) else request.path.parent / each for each in request.libraries),
    )


def request_composition(world: World, request: Request, roster: Roster) -> tuple[Composition, tuple[str, ...]]:
    """The composition and its warnings."""
    role = roster.role(request.role).slug
    warnings: list[str] = []
    sources = []
    for wanted in request.sources:
        path = _located(world, request, wanted.location)
        if source := _source(world, wanted, path, roster, role, warnings):
            sources.append(source)
        elif wanted.required:
            raise BadInput(f"{wanted.location.place}: required source {wanted.id!r} is missing; put it at {path}")
        else:
            warnings.append(f"optional source {wanted.id!r} is missing from {path}, so it is left out")
    composition = Composition(
        role,
        request.delivery,
        request.model_tier,
        tuple(sources),
        boundary_omit=request.boundary_omit,
        identity_name=request.identity_name,
    )
    return composition, tuple(warnings)


def _located(world: World, request: Request, inner: InnerPath) -> Path:
    path = request.path.parent / inner.path
    LinkGuard(world, request.path.parent).real(path)
    return path


def _source(
    world: World, wanted: SourceRequest, path: Path, roster: Roster, role: str, warnings: list[str]
) -> Source | None:
    place = wanted.location.place
    if wanted.form == "declaration":
        source = declared_source(world, path)
        if source and source.id != wanted.id:
            raise BadInput(f"{place}: source {wanted.id!r} is called {source.id!r} in {path}; make them the same")
        return source
    source = provider_source(world, wanted.id, path, roster, role, warnings)
    if any(skill.directory.parent == path / SKILLS_PATH for skill in source.skills):
        return source
    # An empty directory is how git leaves a submodule that was not fetched.
    if world.kind(path) != "file" and not world.entries(path):
        return None
    raise BadInput(f"{place}: source {wanted.id!r} has no {path / SKILLS_PATH}/<id>/SKILL.md; add a skill or fix root=")
