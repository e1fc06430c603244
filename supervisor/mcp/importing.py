"""Copying servers from the harnesses' own configuration into the inventory."""

import itertools
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness_adapters.protocol import Adapter
from policies.errors import Failure, cause_of, unknown
from policies.mcp.inventory import SCOPE, Entry, entries_of
from policies.mcp.servers import FoundServer
from policies.roles.roster import Roster
from policies.world import World, abbreviate, expand, repository_root
from supervisor.mcp.editing import (
    Definition,
    add_server,
    command_keys,
    entry_of,
    runnable_anywhere,
    set_scope,
    with_roles,
)
from supervisor.mcp.location import place_in_workspace
from supervisor.mcp.masking import masked


@dataclass(frozen=True)
class Candidate:
    """A harness's server, ready to be copied."""

    harness: str
    found: FoundServer
    definition: Definition = field(repr=False)
    entry: Entry
    workspace: Path | None
    """Set for a project's server, which may only run there."""

    def copy(self, name: str, roles: list[str]) -> Definition:
        definition = dict(self.definition)
        set_scope(
            definition,
            roles=roles,
            workspaces=[str(self.workspace)] if self.workspace else [],
            originalName=self.found.name if name != self.found.name else None,
        )
        return definition

    @property
    def caveats(self) -> list[str]:
        """A line for each way in which the copy falls short of the harness's own entry."""
        lines = [f"{place} holds a reference that is not filled in; write ${{NAME}}" for place in self.entry.unfilled]
        if left_behind := ", ".join(self.found.left_behind):
            lines.append(f"the inventory has no place for these settings of {self.harness}: {left_behind}")
        return [f"{self.found.name}: {line}" for line in lines]

    def record(self) -> dict[str, object]:
        found = self.found
        return {
            "name": found.name,
            "harness": self.harness,
            "scope": found.scope,
            "path": found.path,
            **masked(self.entry),
            **({"left_behind": found.left_behind} if found.left_behind else {}),
        }

    def free_name(self, taken: Container[str]) -> str:
        """Its own name, else one that says where it came from."""
        origin = self.workspace.name if self.workspace else self.harness
        stem = f"{self.found.name}-{''.join(each if each.isascii() and each.isalnum() else '-' for each in origin)}"
        names = itertools.chain((self.found.name, stem), (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)


def discover(world: World, adapters: Iterable[Adapter]) -> tuple[list[Candidate], list[str]]:
    """What these harnesses would start here, and a line for each file or entry that could not be read."""
    candidates, problems = [], []
    workspace, _ = place_in_workspace(world)
    root = repository_root(world) or world.cwd
    for adapter in adapters:
        try:
            servers = adapter.own_servers(world)
        except (Failure, OSError) as error:
            problems.append(f"skipped the servers of {adapter.name}: {cause_of(error)}")
            continue
        for found in servers:
            # Who gets a server is for the user to say, never for the file that it came from.
            definition = {key: value for key, value in found.definition.items() if key != SCOPE}
            if isinstance(definition.get("command"), str) and not definition.get("args"):
                definition |= command_keys(definition["command"], ())  # no harness splits it
            in_project = found.path.is_relative_to(root) and not world.home.is_relative_to(root)
            local = found.scope == "project" or (found.scope == "plugin" and in_project)
            try:
                entry = entry_of(definition, found.name, found.path)
                if not found.name.isprintable():
                    raise Failure(f"{found.path}: the name {found.name!r} has a control character; rename it")
                if local:
                    directory = found.path.parent if world.cwd.is_relative_to(found.path.parent) else root
                    directory = directory if directory.is_relative_to(root) else root
                    definition = runnable_anywhere(world, definition, entry, directory)
                    entry = entry_of(definition, found.name, found.path)
            except Failure as error:
                problems.append(f"skipped a server: {cause_of(error)}")
                continue
            candidates.append(Candidate(adapter.name, found, definition, entry, workspace if local else None))
    return candidates, problems


def choose(world: World, candidates: list[Candidate], name: str, origin: str | None) -> Candidate:
    """The one definition that `name` stands for. `origin` is a harness or a file."""
    named = [each for each in candidates if each.found.name == name]
    if not named:
        raise Failure(unknown("harness server", name, {each.found.name for each in candidates}))
    places = " or ".join(dict.fromkeys(f"--from {abbreviate(world, each.found.path)}" for each in named))
    if origin:
        file = expand(world, origin, world.cwd)
        named = [each for each in named if origin == each.harness or file == each.found.path]
        if not named:
            raise Failure(f"{origin} does not define {name!r}; use {places}")
    if len({each.entry.identity for each in named}) == 1:
        return min(named, key=lambda each: each.workspace is not None)
    if len({each.found.path for each in named}) > 1:
        raise Failure(f"{name!r} has different definitions; choose one with {places}")
    # One file that defines it both for the user and for this project: the harness starts the project's.
    return min(named, key=lambda each: each.workspace is None)


def import_server(
    definitions: dict[str, Definition],
    path: Path,
    roster: Roster,
    candidate: Candidate,
    roles: list[str],
    name: str | None = None,
    replace: bool = False,
) -> str:
    """Give `candidate` to `roles` (all, if empty) and to nobody else who lacked it. Returns its inventory name."""
    entries = entries_of(definitions, path)
    here = [str(candidate.workspace)] if candidate.workspace else []
    for known, entry in entries.items():
        same = name in (None, known) and entry.identity == candidate.entry.identity
        if same and _widen(definitions[known], entry, roster, roles, here):
            return known

    # What was approved for this workspace before, and has changed in the project since.
    earlier = [
        known
        for known, entry in entries.items()
        if here and entry.scope.workspaces == here and (entry.scope.original_name or known) == candidate.found.name
    ]
    if replace:
        name = name or next(iter(earlier), candidate.found.name)
        if name in entries and entries[name].scope.workspaces != here:
            raise Failure(f"{name!r} in the inventory is for other workspaces; use --as NAME to import beside it")
        if name in entries:
            tags = entries[name].scope.roles
            roles = with_roles(roster, tags, roles) if tags else []
            del definitions[name]
    elif earlier and not name:
        raise Failure(
            f"{candidate.found.path} has changed {candidate.found.name!r} since it was imported;"
            " review it, then add --replace, or --as NAME to keep both"
        )
    name = name or candidate.free_name(definitions)
    add_server(definitions, name, candidate.copy(name, roles))
    return name


def _widen(definition: Definition, entry: Entry, roster: Roster, roles: list[str], here: list[str]) -> bool:
    """Extend an entry to cover the import, if only its roles or only its workspaces need to grow.

    Growing both would give the server to old roles in new workspaces.
    """
    tags, workspaces = entry.scope.roles, entry.scope.workspaces
    present = set(map(roster.slug_for, tags))
    has_roles = not tags or bool(roles and present.issuperset(roles))
    if has_roles and (not workspaces or (here and here[0] in workspaces)):
        return True
    if workspaces == here:
        set_scope(definition, roles=with_roles(roster, tags, roles) if roles else [])
        return True
    if workspaces and present == set(roles):
        set_scope(definition, workspaces=[*workspaces, *here] if here else [])
        return True
    return False
