"""From an inventory entry to the server that a harness starts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from policies.mcp.inventory import Entry, Unset, expanded, expanded_setting, is_web_address
from policies.mcp.servers import Server
from policies.world import World, expand
from supervisor.mcp.location import inventory_home

_RELATIVE_FILE = re.compile(r"\.\.?/.+|\w[\w-]*+[./].+")
_IN_HOME = re.compile(r"(--?[\w-]+=)?~(/.*)", re.S)
_SHELL_SCRIPT_FLAG = re.compile(r"-[a-z]*c")
_MAX_NAME_BYTES = 255


class Unusable(Exception):
    """The server cannot start as things are. The argument says why, and holds no value."""


def server_from(world: World, name: str, entry: Entry, directory: Path) -> tuple[Server, list[str]]:
    """The server, and what had to be dropped from it. `directory` is the inventory's."""
    expander = _Expander(world)
    try:
        server = _remote(expander, name, entry) if entry.url else _local(expander, name, entry, directory)
    except Unset as unset:
        raise Unusable(f"${unset} is not set") from None
    return server, expander.dropped


def words_of(world: World, entry: Entry, directory: Path) -> list[str]:
    """The program and its arguments. A command string with spaces is not split if it names a file."""
    command = entry.command
    may_be_path = isinstance(command, str) and " " in command and command.startswith(("/", "./", "../", "~/"))
    if may_be_path and not entry.args and _is_file(world, command, directory):
        return [command]
    return entry.words


def anchored(world: World, words: list[str], directory: Path, cwd: Path | None) -> list[str]:
    """A command that was written to run in `directory`, made to work anywhere.

    Without a `cwd` a harness starts it in the project, where `./server.js` would be the project's own file.
    """
    program, *arguments = words
    if "/" in program and program[0] not in "/$":
        program = str(expand(world, program, cwd or directory))
    for index, word in enumerate(arguments):
        if not cwd and _RELATIVE_FILE.fullmatch(word) and _is_file(world, word, directory):
            arguments[index] = str(expand(world, word, directory))
    return [program, *arguments]


def _is_file(world: World, word: str, directory: Path) -> bool:
    return len(os.fsencode(word)) <= _MAX_NAME_BYTES and world.kind(expand(world, word, directory)) == "file"


class _Expander:
    def __init__(self, world: World) -> None:
        self.world = world
        self.dropped: list[str] = []

    def lookup(self, name: str) -> str | None:
        return str(inventory_home(self.world)) if name == "HOME" else self.world.variable(name)

    def text(self, text: str) -> str:
        return expanded(text, self.lookup)

    def argument(self, text: str, env: dict[str, str]) -> str:
        """A variable that only the server's own `env` sets is left for it to fill in, as mcp-remote and shells do."""

        def lookup(name: str) -> str | None:
            value = self.lookup(name)
            return f"${{{name}}}" if value is None and name in env else value

        try:
            return self.text(text)  # a default comes first
        except Unset:
            return expanded(text, lookup)

    def table(self, noun: str, values: dict[str, str]) -> dict[str, str]:
        """Expand each value. Those that are empty, or need an unset variable, are left out."""
        filled = {}
        for key, value in values.items():
            try:
                filled[key] = (expanded_setting if noun == "env" else expanded)(value, self.lookup)
            except Unset as unset:
                self.dropped.append(f"{noun} {key}, because ${unset} is not set")
        return {key: value for key, value in filled.items() if value}


def _remote(expander: _Expander, name: str, entry: Entry) -> Server:
    url = expander.text(entry.url)
    if not is_web_address(url):
        raise Unusable("its url does not expand to an http:// or https:// address")
    headers = {key: value.strip() for key, value in expander.table("header", entry.all_headers).items()}
    # mcporter sends that variable as it is, so its users keep the scheme in it.
    if entry.bearer_token_env and headers.get("Authorization", "").count(" ") > 1:
        headers["Authorization"] = headers["Authorization"].removeprefix("Bearer ")
    return Server(name, url=url, headers=headers, sse=entry.sse)


def _local(expander: _Expander, name: str, entry: Entry, directory: Path) -> Server:
    world = expander.world
    env = {key: _with_home(world, value) for key, value in expander.table("env", entry.env).items()}
    first, *rest = words_of(world, entry, directory)
    words = [expander.text(first), *(expander.argument(word, env) for word in rest)]
    if not words[0]:
        raise Unusable("its command expands to nothing")
    cwd = expand(world, expander.text(entry.cwd), directory) if entry.cwd else None
    program, *arguments = anchored(world, words, directory, cwd)
    return Server(name, program, _arguments_with_home(world, program, arguments), env, str(cwd) if cwd else None)


def runs_a_script(program: str, arguments: Sequence[str]) -> bool:
    """Whether it is a shell that is given its script as an argument."""
    return program.endswith("sh") and any(map(_SHELL_SCRIPT_FLAG.fullmatch, arguments))


def _arguments_with_home(world: World, program: str, arguments: list[str]) -> tuple[str, ...]:
    """Expand `~`, except where a shell will read it: on the far side of ssh, and in the script of `sh -c`."""
    if os.path.basename(program) == "ssh" or runs_a_script(program, arguments):
        return tuple(arguments)
    return tuple(_with_home(world, word) for word in arguments)


def _with_home(world: World, text: str) -> str:
    """Expand a leading `~`, since no shell stands between a harness and its server."""
    found = _IN_HOME.fullmatch(text)
    return f"{found[1] or ''}{world.home}{found[2]}" if found else text
