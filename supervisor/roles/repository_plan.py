"""Which repositories each role is given, compiled from the operating context's `roles.kdl` files."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput
from policies.formats.git_layout import git_directories_of
from policies.formats.kdl import MAX_KDL_BYTES
from policies.formats.yaml_loader import dump
from policies.roles.composition import digest_of
from policies.roles.host_config import HostConfig, host_config_path
from policies.roles.role_graph import POLICY_PATH, RoleGraph, Selector, Use
from policies.roles.roster import Roster
from policies.world import World, directory_from, workspace_of
from supervisor.base.users_programs import leads_into, search_path_outside
from supervisor.roles.provider_root import bindings_for, read_role_graph

FORMAT = "agent-compose.repositories.v2"
NO_REVISION = "0" * 40
_PATIENCE_SECONDS = 2

_REASONS = {
    "operating-context": "the host config lists it in operating_context",
    "global": "roles.kdl gives it to every role",
    "role": "roles.kdl gives it to this role",
    "provider": "roles.kdl gives this role its skills",
    "role-union": "at least one role is given it",
    "resident-only": "roles.kdl keeps it on disk and gives it to no role",
}


class ChosenRepository(NamedTuple):
    identity: str
    source: str
    """The operating repository that chose it."""
    scope: str
    use: Use | None = None

    @property
    def selectors(self) -> tuple[Selector, ...]:
        return (self.use.definition.skills, self.use.skills) if self.use else ()

    @property
    def globs(self) -> list[list[str]]:
        return [[pattern.glob for pattern in selector] for selector in self.selectors or ((), ())]


def projects_root(world: World) -> Path:
    return directory_from(world, "PROJECTS_ROOT", "projects")


class RepositoryPlan(NamedTuple):
    root: Path
    roster: Roster
    graphs: dict[str, RoleGraph]
    """By operating repository."""

    @classmethod
    def of(cls, world: World, host: HostConfig, roster: Roster) -> "RepositoryPlan":
        root = projects_root(world)
        graphs = {}
        for identity in host.operating_context:
            graph = read_role_graph(world, root / identity)
            if not graph and world.kind(root / identity) != "directory":
                raise BadInput(
                    f"{host_config_path(world)}: operating_context {identity} is not checked out at {root / identity};"
                    " clone it there or set PROJECTS_ROOT"
                )
            graphs[identity] = graph or RoleGraph({})
        return cls(root, roster, graphs)

    def for_role(self, role: str) -> list[ChosenRepository]:
        return self._selections(role, {source: self._uses(graph, role) for source, graph in self.graphs.items()})

    def orgs(self, role: str) -> list[Use]:
        bindings = (each for graph in self.graphs.values() for each in bindings_for(graph, self.roster, role))
        return [use for each in bindings for use in each.orgs]

    def by_role(self) -> dict[str, list[ChosenRepository]]:
        """Every role of the roster, and those that a `roles.kdl` names ahead of it."""
        uses: dict[str, dict[str, list[Use]]] = {slug: {} for slug in self.roster.roles}
        for source, graph in self.graphs.items():
            for name, bindings in graph.roles.items():
                role = self.roster.slug_for(name) or name
                uses.setdefault(role, {}).setdefault(source, []).extend(bindings.repositories)
        return {role: self._selections(role, uses[role]) for role in sorted(uses)}

    def residency(self) -> list[ChosenRepository]:
        """Everything that some role is given, without any one role's narrowing, and the resident-only ones."""
        resident: dict[str, ChosenRepository] = {}
        for selections in self.by_role().values():
            for each in selections:
                use = each.use._replace(skills=()) if each.use else None
                resident.setdefault(each.identity, each._replace(scope="role-union", use=use))
        for source, graph in self.graphs.items():
            for use in graph.resident_uses:
                identity = use.definition.location
                first = resident.setdefault(identity, ChosenRepository(identity, source, "resident-only", use))
                if first.scope == "role-union":
                    raise BadInput(f"{use.place}: {identity} is resident-only, yet a role is given it; remove one")
        return [resident[identity] for identity in sorted(resident)]

    def document(self, world: World) -> str:
        """`repository-plan.yaml`, which is for other tools: no launch reads it."""
        plan = {
            "format": FORMAT,
            "projects_root": str(self.root),
            "inputs": [self._input(world, identity) for identity in sorted(self.graphs)],
            "roles": {role: list(map(self._entry, selections)) for role, selections in self.by_role().items()},
            "residency": list(map(self._entry, self.residency())),
        }
        return dump(plan)

    def _uses(self, graph: RoleGraph, role: str) -> list[Use]:
        return [use for bindings in bindings_for(graph, self.roster, role) for use in bindings.repositories]

    def _selections(self, role: str, uses: dict[str, list[Use]]) -> list[ChosenRepository]:
        chosen = {identity: ChosenRepository(identity, identity, "operating-context") for identity in self.graphs}
        for source, graph in self.graphs.items():
            scoped: Iterable[tuple[str, Use]] = [
                *(("global", use) for use in graph.global_uses),
                *(("provider" if use.definition.is_provider else "role", use) for use in uses.get(source, ())),
            ]
            for scope, use in scoped:
                selection = ChosenRepository(use.definition.location, source, scope, use)
                first = chosen.setdefault(selection.identity, selection)
                if first.globs != selection.globs:
                    raise BadInput(
                        f"{use.place}: {role} already has {first.identity} ({first.scope}, from {first.source})"
                        " with other skill patterns; keep one of the two"
                    )
                if use.required and first.use and not first.use.required:
                    chosen[selection.identity] = selection
        return [chosen[identity] for identity in sorted(chosen)]

    def _input(self, world: World, identity: str) -> dict[str, object]:
        digest = digest_of(world.read(self.root / identity / POLICY_PATH, MAX_KDL_BYTES) or b"")
        policy = {"path": POLICY_PATH, "sha256": digest}
        return {"identity": identity, "revision": revision(world, self.root / identity), "policy": policy}

    def _entry(self, selection: ChosenRepository) -> dict[str, object]:
        skills, narrowed = selection.globs
        use = selection.use
        provider = use.definition.name if use and use.definition.is_provider else None
        entry = {
            "identity": selection.identity,
            "path": str(self.root / selection.identity),
            "source": selection.source,
            "scope": selection.scope,
            "reason": _REASONS[selection.scope],
            "required": use and use.required,
            "skills": skills,
            "binding_skills": narrowed,
            "name": provider,
            "declared_by": provider and selection.source,
        }
        return {key: value for key, value in entry.items() if value}


def revision(world: World, checkout: Path) -> str:
    """The checked-out commit, from git's own files where they are text. All zeros where there is none."""

    def text(path: Path) -> str:
        return (world.read(path) or b"").decode(errors="replace").strip()

    try:
        git, common = git_directories_of(world, checkout)
        head = text(git / "HEAD")
        if text(common / "reftable/tables.list"):
            text(git / "reftable/tables.list")  # each change of a ref rewrites one of the two, and so ends the plan
            head = _head_by_git(world, git, [checkout, common, workspace_of(world)])
        elif head.startswith("ref: "):
            name = head.removeprefix("ref: ")
            head = text(common / name)
            if not head:
                packed = (line.partition(" ") for line in text(common / "packed-refs").splitlines())
                head = next((commit for commit, _, ref in packed if ref == name), "")
    except (BadInput, OSError, ValueError):
        return NO_REVISION  # only a label, so it never stops a launch
    return head if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", head) else NO_REVISION


def _head_by_git(world: World, directory: Path, writable: list[Path]) -> str:
    """This command runs nothing that the repository's config names. A seat may have put a `git` in `writable`."""
    world.program("git")  # a newer one may read what this one cannot
    places = [str(each) for each in writable if not world.home.is_relative_to(each)]
    path = search_path_outside({"PATH": world.unrecorded().variable("PATH") or os.defpath}, places)
    if not (program := shutil.which("git", path=path)) or leads_into(program, places):
        return ""
    command = [program, f"--git-dir={directory}", "rev-parse", "--verify", "--quiet", "HEAD"]
    env = {"PATH": path, "HOME": str(world.home)}
    try:
        done = subprocess.run(command, env=env, cwd="/", input=b"", capture_output=True, timeout=_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        world.distrust()
        return ""
    return done.stdout.decode(errors="replace").strip()
