"""Limits that fit the schema, yet would match nothing or refuse every launch.

A file stays readable with them, so that its other limits hold and `config` can mend it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from harness_adapters import HARNESSES
from policies.config.layers import Document
from policies.errors import BadInput, BadValue, unknown
from policies.formats.typed_lists import fault, path_fault, spelling, variable_in, words
from policies.sandbox import domains, secret_hosts
from policies.sandbox.grants import GRANTS, NETWORK_PREFIX, PREFIXES, READ_PREFIX, VARIABLE_PREFIX
from policies.sandbox.terms import check_grant
from policies.world import World

EntryCheck = Callable[[Any], object]
"""Raises `BadInput` for a mistaken entry."""


class MistakenLimit(BadValue):
    """A limit matches nothing."""


def limit_mistakes(values: Document, source: Path | str | None, world: World | None = None) -> Iterator[str]:
    """A line for each bad entry in a layer's values. A `world` adds that machine's own roles and agents."""
    return map(str, _mistakes(values, _checks(world), f"{source}: " if source else ""))


def _checks(world: World | None) -> dict[str, EntryCheck]:
    return {
        "launch.roles": partial(_check_role, world),
        "launch.harnesses": partial(_check_harness, world),
        "launch.mcp.deny": _check_denied,
        **{f"launch.sandbox.{key}": check for key, check in _REACH.items()},
        "vcs.branch.protected": _check_name,
    }


def refuse_new_mistakes(before: Document, after: Document, source: Path | str, world: World | None = None) -> None:
    """Fail on a mistake that `after` adds. One that was there already must not block the write that mends another."""
    known = set(limit_mistakes(before, source, world))
    for mistake in _mistakes(after, _checks(world), f"{source}: "):
        if str(mistake) not in known:
            raise mistake


def reach_mistakes(rules: Mapping[str, Any], place: str) -> Iterator[str]:
    """A line for each bad entry of valid `ReachRules`, as they are written. `place` names them: `FILE: reach`."""
    return map(str, _mistakes(rules, _REACH, f"{place}."))


def _mistakes(values: Mapping[str, Any], checks: Mapping[str, EntryCheck], prefix: str) -> Iterator[MistakenLimit]:
    for key, check in checks.items():
        entries: Any = values
        for name in key.split("."):
            entries = (entries or {}).get(name)
        for entry in entries.items() if isinstance(entries, dict) else entries or ():
            try:
                check(entry)
            except BadInput as error:
                yield MistakenLimit(f"{prefix}{key}: {error}", key, str(error))


def _check_name(entry: str, corrected: Callable[[str], str] = str) -> None:
    if cause := fault(entry):
        raise BadInput(f"{entry!r} {cause}; {spelling(entry, corrected)}")


def _check_role(world: World | None, entry: str) -> None:
    from policies.roles.roster_entities import is_slug

    _check_name(entry)
    if not is_slug(entry):
        raise BadInput(f"{entry!r} cannot name a role; write each name in full, in letters, digits and dashes")
    # Another machine may have roles that this one lacks, so only a near miss counts.
    names = _role_names(world) if world else []
    if entry.lower() not in names and get_close_matches(entry.lower(), names, cutoff=0.8):
        raise BadInput(unknown("role", entry, names))


def _role_names(world: World) -> list[str]:
    from supervisor.roles.roster import current_roster

    with suppress(BadInput, OSError):  # whatever needs the roster reports it
        roster = current_roster(world)
        return [
            name for role in (*roster.roles.values(), *roster.built_in.values()) for name in (role.slug, *role.aliases)
        ]
    return []


def _check_harness(world: World | None, entry: str) -> None:
    if entry not in HARNESSES and entry not in (names := {*HARNESSES, *_agent_programs(world)}):
        _check_name(entry, str.lower)
        raise BadInput(unknown("harness", entry, names))


def _agent_programs(world: World | None) -> Iterable[str]:
    """The programs in the table of agents. A dispatch with no role starts one, so `launch.harnesses` may list it."""
    from policies.dispatch.agents import parse_table
    from supervisor.config.agents import SEED, agent_table

    table = parse_table(SEED.read_text(), SEED)
    with suppress(BadInput, OSError):  # a dispatch reports it
        table = agent_table(world) if world else table
    return [Path(agent.binary).name for agent in table.values()]


def _check_denied(entry: str) -> None:
    if cause := fault(entry.strip()):
        raise BadInput(f"{entry!r} {cause}; {spelling(entry, is_pattern=True)}")
    if tool := re.fullmatch(r"mcp__(.+?)__(.+)", entry.strip()):
        raise BadInput(f"{entry!r} is a harness's name for a tool; write {tool[1]}/{tool[2]}")
    if entry.strip().startswith("/") or entry.strip().endswith("/"):
        raise BadInput(f"{entry!r} lacks a server or a tool; write SERVER or SERVER/TOOL, with * for any")


def _check_hidden(entry: str) -> None:
    if entry.startswith(VARIABLE_PREFIX):
        raise BadInput(f"{entry!r} would count as a path; write ${entry.removeprefix(VARIABLE_PREFIX)}")
    if cause := path_fault(entry):
        raise BadInput(f"{entry!r} {cause}; {spelling(entry, is_pattern=True)}")


def _check_host(entry: str) -> None:
    try:
        domains.check(entry)
    except BadInput:
        hosts = [_host_in(word) for word in words(entry)]
        if hosts and all(hosts):
            cause = fault(entry) or "it holds more than a host and a port"
            raise BadInput(f"{entry!r} is no network entry: {cause}; {spelling(entry, _host_in)}") from None
        raise


def _host_in(word: str) -> str:
    """The entry that a URL, `.example.com` or `net:example.com` stands for, if any."""
    if url := re.fullmatch(r"\w+://(?:[^/@]*@)?([^/?#]+).*|([^/]*[A-Za-z][^/]*)/.*", word):
        word = url[1] or url[2]
    host = re.sub(r"^\*?\.?(?<=[*.])", "*.", word.removeprefix(NETWORK_PREFIX)) if word != "*" else word
    with suppress(BadInput):
        domains.check(host)
        return host
    return ""


def _check_grant(entry: str) -> None:
    if name := variable_in(entry):
        raise BadInput(f"{entry!r} is how a hide names a variable; to pass it, write {VARIABLE_PREFIX}{name}")
    if (spaced := re.fullmatch(r"(\w+:) +(\S+)", entry)) and spaced[1] in PREFIXES:
        raise BadInput(f"{entry!r} has a space after its colon; write {spaced[1]}{spaced[2]}")
    # A path is no pattern, so it may hold spaces and commas, unless what follows one is a grant of its own.
    listed = words(entry)
    several = len(listed) > 1 and any(
        word.lower() in GRANTS or word.startswith(("/", "~/", "./", "../", *PREFIXES)) for word in listed[1:]
    )
    is_path = entry.startswith(("/", "~/", ".", READ_PREFIX)) or ("/" in entry and entry[0].isalnum())
    if (cause := path_fault(entry)) and (several or not is_path or entry != entry.strip(" ,\"'") or "{" in entry):
        raise BadInput(f"{entry!r} {cause}; {spelling(entry)}")
    if entry.startswith(NETWORK_PREFIX):
        _check_host(entry.removeprefix(NETWORK_PREFIX))
    elif "://" in entry:
        raise BadInput(f"{entry!r} is a URL, and would count as a path; write net:{_host_in(entry) or 'HOST'}")
    elif "*" in entry and not entry.startswith(VARIABLE_PREFIX):
        raise BadInput(f"{entry!r} has a *, but a grant is no pattern; name the directory, which opens all beneath it")
    check_grant(entry, HARNESSES)


def _check_secret(entry: tuple[str, list[str]]) -> None:
    name, hosts = entry
    secret_hosts.check_name(name)
    for host in hosts:
        _check_host(host)
        secret_hosts.check_host(host)


_REACH: dict[str, EntryCheck] = {
    "secrets": _check_secret,
    "allow": _check_grant,
    "hide": _check_hidden,
    "network.allow": _check_host,
}
