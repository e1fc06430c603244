"""A provider's `.agents/roles.kdl`: the repositories that it knows, and what each role is given."""

import re
from collections.abc import Collection
from fnmatch import translate
from typing import NamedTuple

from policies.errors import BadInput, did_you_mean, unknown
from policies.formats.kdl import Node
from policies.roles.host_config import repository_identity

POLICY_PATH = ".agents/roles.kdl"


class Pattern(NamedTuple):
    glob: str
    place: str

    def matches(self, ids: Collection[str]) -> list[str]:
        """The ids that it selects. Selecting none is an error, since a typo must not pass for a choice."""
        if any(mark in self.glob for mark in "*?["):
            # Go, and so existing files, negate a class with `^`.
            found = list(filter(re.compile(translate(self.glob.replace("[^", "[!"))).match, ids))
        else:
            found = [self.glob] if self.glob in ids else []
        if not found:
            hint = did_you_mean(self.glob, ids)
            raise BadInput(f"{self.place}: {self.glob!r} matches no skill{hint}; correct or remove it")
        return found


Selector = tuple[Pattern, ...]


def select(ids: Collection[str], *selectors: Selector) -> Collection[str]:
    """The ids that pass each selector in turn, so a later one only narrows. An empty selector passes all."""
    for selector in filter(None, selectors):
        chosen: dict[str, Pattern] = {}
        for pattern in selector:
            for name in pattern.matches(ids):
                if (first := chosen.setdefault(name, pattern)) is not pattern:
                    raise BadInput(
                        f"{pattern.place}: skill {name!r} matches both {first.glob!r} and {pattern.glob!r}; narrow one"
                    )
        ids = chosen
    return ids


class Definition(NamedTuple):
    """A repository, a provider or an org."""

    name: str
    location: str
    """`owner/repo`, or an org's owner."""
    skills: Selector
    is_provider: bool


class Use(NamedTuple):
    definition: Definition
    place: str
    skills: Selector = ()
    required: bool = False


class Bindings(NamedTuple):
    composed: Selector
    repositories: tuple[Use, ...]
    orgs: tuple[Use, ...]


class RoleGraph(NamedTuple):
    roles: dict[str, Bindings]
    global_uses: tuple[Use, ...] = ()
    resident_uses: tuple[Use, ...] = ()


def role_graph_from(document: Node) -> RoleGraph:
    document.shaped(0, children=["repositories", "providers", "roles"])
    nothing = Node("", document.place, (), {}, ())
    listed = document.optional("repositories") or nothing
    listed.shaped(0, children=["repository", "org", "global", "resident-only"])
    extra = (document.optional("providers") or nothing).shaped(0, children=["provider"])
    repositories = {name: _repository(node) for name, node in listed.by_value("repository").items()}
    providers = {name: each for name, each in repositories.items() if each.is_provider}
    providers |= {name: _repository(node) for name, node in extra.by_value("provider").items()}
    orgs = {name: _org(node) for name, node in listed.by_value("org").items()}

    def bindings(role: Node) -> Bindings:
        role.shaped(children=["composed-skill", "use-repository", "use-provider", "use-org"])
        uses = [_use(node, repositories) for node in role.by_value("use-repository").values()]
        uses += [_use(node, providers) for node in role.by_value("use-provider").values()]
        org_uses = [_use(node, orgs) for node in role.by_value("use-org").values()]
        return Bindings(_selector(role, "composed-skill"), tuple(uses), tuple(org_uses))

    roles = document.one("roles").shaped(0, children=["role"]).by_value("role")
    placed = [node.shaped() for node in listed.by_value("global", "resident-only").values()]
    global_uses, resident_uses = (
        tuple(Use(_defined(node, repositories), node.place) for node in placed if node.name == name)
        for name in ("global", "resident-only")
    )
    return RoleGraph({name: bindings(node) for name, node in roles.items()}, global_uses, resident_uses)


def _selector(parent: Node, name: str = "skill") -> Selector:
    return tuple(Pattern(glob, node.place) for node in parent.all(name) for glob in node.shaped(None).values)


def _repository(node: Node) -> Definition:
    try:
        identity = repository_identity(node.shaped(1, ["path"], ["skill"]).text("path"))
    except ValueError as error:
        raise node.error(f"{error}; correct the path") from None
    return Definition(node.value, identity, _selector(node), node.name == "provider" or bool(node.children))


def _org(node: Node) -> Definition:
    if not node.shaped(1, ["owner"], ["skill"]).children:
        raise node.error(f'org {node.value!r} selects no skill; add {{ skill "*"; }} or a narrower pattern')
    return Definition(node.value, node.text("owner"), _selector(node), is_provider=True)


def _defined(node: Node, definitions: dict[str, Definition]) -> Definition:
    if node.value not in definitions:
        noun = node.name.removeprefix("use-") if node.name.startswith("use-") else "repository"
        raise node.error(unknown(noun, node.value, definitions))
    return definitions[node.value]


def _use(node: Node, definitions: dict[str, Definition]) -> Use:
    may_be_optional = node.name == "use-provider"
    definition = _defined(node.shaped(1, ["required"] if may_be_optional else [], ["skill"]), definitions)
    required = node.flag("required") if may_be_optional else definition.is_provider
    return Use(definition, node.place, _selector(node), required)
