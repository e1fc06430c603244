"""Changes to the inventory: one at a time, whole or not at all, and with its comments kept."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from policies.errors import Failure, UsageError, unknown
from policies.formats.documents import as_mapping, decode, parse_own_json
from policies.formats.jsonc_edit import rewritten
from policies.mcp.inventory import SCOPE, SERVERS, Entry, definitions_in, entries_of
from policies.roles.roster import Roster
from policies.world import World, expand
from supervisor.base.locks import Lock
from supervisor.base.terminal import say
from supervisor.mcp.expansion import anchored, words_of
from supervisor.mcp.location import inventory_home
from supervisor.mcp.masking import may_hold_secret
from supervisor.mcp.team_servers import team_servers
from supervisor.storage.atomic import make_private_directory, write_file

Definition = dict[str, Any]


@contextmanager
def editing(world: World, path: Path) -> Iterator[dict[str, Definition]]:
    """The inventory's servers as they are written, to change in place. A missing inventory is made."""
    with Lock(make_private_directory(inventory_home(world) / ".mcporter") / ".agent-compose.lock"):
        world = world.unrecorded()
        stored = world.read(path)
        document = as_mapping(parse_own_json(decode(stored or b"", path), path), path)
        before = definitions_in(document, path)
        after = copy.deepcopy(before)
        yield after
        if stored is not None and after == before:
            return
        # Only what changes must be valid, so that a broken entry can be removed.
        changed = entries_of({name: each for name, each in after.items() if each != before.get(name)}, path)
        text = rewritten((stored or b"").decode(), {**document, SERVERS: after}, path)
        _, mode = world.status(path) or (0, 0o600)
        fresh = [each for name, each in changed.items() if _launch_part(after[name]) != _launch_part(before.get(name))]
        if mode & 0o077 and any(map(may_hold_secret, fresh)):
            mode &= 0o700
            say(f"{path} may now hold a secret, so only you can read it")
        write_file(path, text, mode)


def add_server(definitions: dict[str, Definition], name: str, definition: Definition) -> None:
    if not name.strip() or not name.isprintable():
        raise UsageError(f"{name!r} cannot name a server; use letters, digits, - and _")
    if definitions.setdefault(name, definition) != definition:
        raise Failure(f"the inventory already has another server {name!r}; choose another name, or remove that one")


def definition_of(world: World, definitions: dict[str, Definition], name: str) -> Definition:
    if name not in definitions:
        if any(name in servers for servers in team_servers(world)):
            raise Failure(f"{name} is your org's server; ask an admin to change it, or list it in launch.mcp.deny")
        raise Failure(unknown("server", name, definitions))
    return definitions[name]


def entry_of(definition: Definition, name: str, source: Path | str) -> Entry:
    return entries_of({name: definition}, source)[name]


def set_scope(definition: Definition, **limits: object) -> None:
    """Set keys of `x-aos`. One that is empty or None is removed."""
    scope = {**(definition.get(SCOPE) or {}), **limits}
    scope = {key: value for key, value in scope.items() if value or value is False or key not in limits}
    if scope:
        definition[SCOPE] = scope
    else:
        definition.pop(SCOPE, None)


def slugs_of(roster: Roster, names: Sequence[str]) -> list[str]:
    """The roles that were typed, one to a word or with commas between them."""
    slugs = []
    for name in " ".join(names).replace(",", " ").split():
        slug = roster.slug_for(name)
        if slug is None:
            raise Failure(unknown("role", name, roster.roles))
        slugs.append(slug)
    if names and not slugs:
        raise UsageError(f"a role's name is empty; choose from: {', '.join(roster.roles)}")
    return list(dict.fromkeys(slugs))


def with_roles(roster: Roster, tags: list[str], slugs: list[str]) -> list[str]:
    present = set(map(roster.slug_for, tags))
    return [*tags, *(slug for slug in slugs if slug not in present)]


def without_roles(roster: Roster, name: str, tags: list[str], typed: Sequence[str]) -> list[str]:
    """The tags less those that were typed. One that names no role any more can be removed by its text."""
    words = " ".join(typed).replace(",", " ").split()
    unwanted = {*words, *slugs_of(roster, [word for word in words if word not in tags])}
    left = [tag for tag in tags or roster.roles if not {tag, roster.slug_for(tag)} & unwanted]
    if not left:
        raise Failure(f"without a tag {name!r} would go to every role; tag another role first, or remove the server")
    return left


def without_limits(roster: Roster, limits: dict[str, list[str]], typed: Sequence[str]) -> dict[str, list[str]]:
    """`x-aos.tools` less the roles that were typed."""
    words = " ".join(typed).replace(",", " ").split()
    unwanted = {*words, *filter(None, map(roster.slug_for, words))}
    return {tag: tools for tag, tools in limits.items() if not {tag, roster.slug_for(tag)} & unwanted}


def runnable_anywhere(world: World, definition: Definition, entry: Entry, directory: Path) -> Definition:
    """A definition that was written for `directory`, with its relative paths made absolute."""
    if entry.url:
        return definition
    cwd = expand(world, entry.cwd, directory) if entry.cwd else None
    program, *arguments = anchored(world, words_of(world, entry, directory), directory, cwd)
    rest = {key: value for key, value in definition.items() if key not in ("command", "executable", "args")}
    if cwd and not entry.cwd.startswith(("$", "~")):
        rest["cwd"] = str(cwd)
    return {**command_keys(program, arguments), **rest}


def command_keys(program: str, arguments: Sequence[str]) -> Definition:
    if arguments:
        return {"command": program, "args": list(arguments)}
    # A string with no args would be split again.
    return {"command": [program] if any(mark in program for mark in " '\"\\") else program}


def _launch_part(definition: object) -> object:
    return {**definition, SCOPE: None} if isinstance(definition, dict) else None
