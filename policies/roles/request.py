"""The grammar of a request, and of the declaration files that it may name."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, TypeVar, get_args

from policies.errors import unknown
from policies.formats.kdl import Node
from policies.roles.composition import CORE, DEFAULT_TIER, MODEL_TIERS, Delivery

EXTERNAL_ONLY = "external-only"

_NODES = (
    "role",
    "delivery",
    "model-tier",
    "density",
    "person-source",
    "person-policy",
    "personality-library",
    "boundary-omit",
    "identity",
    "source",
)

S = TypeVar("S", bound=str)


class InnerPath(NamedTuple):
    """A path that is to stay beneath the directory of the file that names it."""

    path: PurePosixPath
    place: str


class SourceRequest(NamedTuple):
    id: str
    form: Literal["root", "declaration"]
    location: InnerPath
    required: bool


class Request(NamedTuple):
    path: Path
    role: str
    delivery: Delivery
    model_tier: str
    person_source: InnerPath | None
    external_only: bool
    libraries: tuple[PurePosixPath | Literal["roster:core"], ...]
    boundary_omit: tuple[str, ...]
    identity_name: str | None
    sources: tuple[SourceRequest, ...]


class SourceDeclaration(NamedTuple):
    id: str
    instructions: dict[str, InnerPath]
    skills: dict[str, InnerPath]


def request_from(document: Node, path: Path) -> Request:
    compose = document.shaped(0, children=["compose"]).one("compose").shaped(0, children=_NODES)
    person = compose.optional("person-source")
    policy = compose.optional("person-policy")
    libraries = [node.shaped() for node in compose.by_value("personality-library").values()]
    for node in (policy, *libraries):
        if node and not person:
            raise node.error(f"{node.name} needs a person-source; add one")
    if density := compose.optional("density"):
        _choice(density, ["full"])
    tier = compose.optional("model-tier")
    identity = compose.optional("identity")
    omitted = [name for node in compose.all("boundary-omit") for name in node.shaped(None).values]
    return Request(
        path=path,
        role=compose.one("role").shaped().value,
        delivery=_choice(compose.one("delivery"), get_args(Delivery)),
        model_tier=_choice(tier, MODEL_TIERS) if tier else DEFAULT_TIER,
        person_source=_inner_path(person, person.shaped().value) if person else None,
        external_only=bool(policy and _choice(policy, [EXTERNAL_ONLY])),
        libraries=tuple(CORE if n.value == CORE else _library_path(n) for n in libraries),
        boundary_omit=tuple(dict.fromkeys(omitted)),
        identity_name=identity.shaped(0, ["name", "pronouns"]).text("name") if identity else None,
        sources=tuple(map(_source, compose.by_value("source").values())),
    )


def declaration_from(document: Node) -> SourceDeclaration:
    source = document.shaped(0, children=["source"]).one("source").shaped(children=["instruction", "skill"])
    instructions, skills = (
        {_id(node): _inner_path(node, node.shaped(1, ["path"]).text("path")) for node in source.by_value(name).values()}
        for name in ("instruction", "skill")
    )
    return SourceDeclaration(_id(source), instructions, skills)


def _source(node: Node) -> SourceRequest:
    node.shaped(1, ["root", "declaration", "required"])
    if ("root" in node.properties) == ("declaration" in node.properties):
        raise node.error(f'source {node.value!r} needs either root="..." or declaration="..."; give exactly one')
    form: Literal["root", "declaration"] = "root" if "root" in node.properties else "declaration"
    return SourceRequest(_id(node), form, _inner_path(node, node.text(form)), node.flag("required"))


def _id(node: Node) -> str:
    """Check an id, which will name a directory in the bundle."""
    name = node.value
    if name.startswith(".") or "/" in name or "\\" in name or not name.isprintable():
        raise node.error(f"{node.name} id {name!r} has a slash, a leading dot or a control character; rename it")
    return name


def _choice(node: Node, choices: Sequence[S]) -> S:
    typed = node.shaped().value
    for choice in choices:
        if choice == typed.lower():
            return choice
    raise node.error(unknown(node.name, typed, choices))


def _library_path(node: Node) -> PurePosixPath:
    """Check a library's path. Requests share libraries, so one may lie outside the request's directory."""
    path = PurePosixPath(node.value)
    if path.is_absolute() or path.parts[:1] == ("~",) or "\0" in node.value:
        raise node.error(f"{node.value!r} is not relative to this file's directory; use a path such as ../library")
    return path


def _inner_path(node: Node, text: str) -> InnerPath:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or path.parts[:1] == ("~",) or "\0" in text:
        raise node.error(f"{text!r} is not beneath this file's directory; use a relative path without '..'")
    return InnerPath(path, node.place)
