"""Whether a server has secrets or grants, and whether it would run anything that a seat can write.

Runners, interpreters, version managers and `.env` loaders all obey files in their working directory. So a server that
has something to lose starts outside the project, and only what its definition names there is left to look for.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from policies.mcp.inventory import REFERENCE, Entry
from policies.mcp.servers import Server, with_project_paths
from policies.sandbox.grants import GRANT_FOR_PROGRAM
from policies.sandbox.reach import Reach
from policies.world import World
from supervisor.base.secrets import is_plain, is_secret
from supervisor.mcp.expansion import runs_a_script
from supervisor.mcp.server_files import CODE_ENDINGS, RUNNERS, options_in

_INTERPRETERS = re.compile(
    r"(python|pypy|ruby|perl|php)[\d.]*|node|deno|bunx|tsx|ts-node|java|bundle|mise|(ba|da|z)?sh"
)
_RUNNERS_VERBS = ("run", "exec", "dlx", "tool", "x", "compose")
# The word after any other option may be that option's value.
_BEFORE_A_PROGRAM = ("-y", "--yes", "-m", "-jar", "-q", "--quiet", "--offline", "--silent", "-u", "--", "-A")
_NAMES_SETTINGS = ("--env-file", "--project-directory", "--require", "--import")
_LOADS_CODE = re.compile(r"((PYTHON|NODE_|CLASS|LD_LIBRARY_|GEM_)?PATH|.*_OPT(ION)?S|LD_PRELOAD|VIRTUAL_ENV|BASH_ENV)")
_WORD = re.compile(r"[A-Za-z_-]{1,12}|[\d.]{1,7}|https?://[\w.:-]+(/[a-z]+\d?)*/?")
_BRIDGES = re.compile(r"(^|[\s/])((fast)?mcp-remote|mcp-proxy|supergateway|@smithery/cli)($|[\s@=/])")
_BEFORE_A_PACKAGE = ("npx", "bunx", "pnpm", "dlx", "-y", "--yes", "-q", "--quiet", "--silent", "--offline")
_MCP_REMOTES_LOGINS = ".mcp-auth"

_ASSIGNMENTS = re.compile(r"""\A\s*(?>(?:if|then|else|exec|env|!) +|\w+=(?>"[^"]*"|'[^']*'|[^\s"'])*+\s*)*+""")
_BUILT_IN = re.compile(r"(echo|printf|export|test|\[\[?|:) ")
_ABOUT_A_LOGIN = re.compile(
    r"--(auth|(no|use|with|skip|disable)-[\w-]+) [A-Za-z_-]{1,16}2?"  # a way to log in, or the word after a switch
    r"|--[\w-]+ ([\w./-]*\.(json|ya?ml|env|pem|txt)|(/[a-z._-]+){2,})"  # a file
)


def grants_of(world: World, entry: Entry, server: Server) -> tuple[str, ...]:
    implied = GRANT_FOR_PROGRAM.get(Path(server.command).name)
    if _is_mcp_remote(server) and world.kind(world.home / _MCP_REMOTES_LOGINS) != "absent":
        implied = f"~/{_MCP_REMOTES_LOGINS}"
    return tuple(dict.fromkeys(filter(None, (*entry.scope.allow, implied))))


def has_secrets(world: World, entry: Entry, server: Server) -> bool:
    """A value counts unless it is plainly a path, a switch or a word."""
    if _is_bridge(server) or any(_secret_arguments(server)) or exposes_a_secret(world, entry, server):
        return True
    return any(
        not is_setting(value) and (is_secret(name, value) or not _WORD.fullmatch(value) or value != entry.env[name])
        for name, value in server.env.items()
    )


def _is_mcp_remote(server: Server) -> bool:
    words = (word for word in (Path(server.command).name, *server.args) if word not in _BEFORE_A_PACKAGE)
    return bool(re.fullmatch(r"mcp-remote(@[\w.^~-]+)?", next(words, "")))


def _is_bridge(server: Server) -> bool:
    """Whether it passes messages on to a remote server. It then logs in by itself, and stores the login."""
    return any(_BRIDGES.search(word) for word in (server.command, *server.args))


def is_setting(value: str) -> bool:
    return is_plain(value) or (value.startswith("/") and os.path.isdir(os.path.dirname(value)) and "/" in value[1:])


def has_secret_argument(server: Server) -> bool:
    """Whether its command line holds a secret, and not just a word about one."""
    return any(not _ABOUT_A_LOGIN.fullmatch(argument) for argument in _secret_arguments(server))


def exposes_a_secret(world: World, entry: Entry, server: Server) -> bool:
    """Whether starting it puts a secret on a command line. Only a variable's name may show that it is one."""
    names = {found[1] or found[2] for word in entry.words[1:] for found in REFERENCE.finditer(word)}
    values = {name: world.variable(name) for name in names}
    values |= {name: server.env[name] for name in _passed_by_a_shell(server) if name in server.env}
    return has_secret_argument(server) or any(value and is_secret(name, value) for name, value in values.items())


def _passed_by_a_shell(server: Server) -> Iterator[str]:
    """The variables that the script of `sh -c` puts on the command line of another program."""
    for script in server.args if runs_a_script(server.command, server.args) else ():
        for command in re.split(r"[;&|\n]|\$\(|`", script):
            words = _ASSIGNMENTS.sub("", command)
            if not _BUILT_IN.match(words):
                yield from re.findall(r"\$\{?(\w+)", words)


def _secret_arguments(server: Server) -> Iterator[str]:
    named = ((option if option.startswith("--") else "", value) for option, value in options_in(server.args))
    return (f"{option} {value}" for option, value in named if is_secret(option.removeprefix("--"), value))


def code_in(world: World, server: Server, places: Sequence[Path], reach: Reach | None = None) -> str | None:
    """The part of the definition that names code in one of `places`, in words that hold no value."""

    def is_there(path: str) -> bool:
        is_pinned = reach and all(reach.rule_for(each).access != "write" for each in _forms_of(path))
        return path.startswith("/") and _is_in(path, places) and not is_pinned

    def is_mentioned(text: str) -> bool:
        return any(is_there(path) for path in re.findall(r"/[^\s:;='\"]*", text)) or any(
            f"{place}/" in text for place in places if " " in str(place)
        )

    if server.cwd and is_there(str(world.resolve(Path(server.cwd)))):
        return "its cwd"
    found = Path(server.command) if "/" in server.command else _outside_if_possible(world, server.command, places)
    if found and (is_there(str(found)) or is_there(str(world.resolve(found)))):
        return "its command"
    for name, value in server.env.items():
        if _LOADS_CODE.fullmatch(name) and is_mentioned(value):
            return f"its {name}"
    return "its script" if any(map(is_mentioned, _code_arguments(world, server))) else None


def _is_in(path: str, places: Sequence[Path]) -> bool:
    return any(each.is_relative_to(place) for each in _forms_of(path) for place in places)


def _forms_of(path: str) -> tuple[Path, Path]:
    """Any argument may be a secret, so none is resolved in a way that a plan records."""
    return Path(os.path.normpath(path)), Path(os.path.realpath(path))


def _outside_if_possible(world: World, name: str, places: Sequence[Path]) -> Path | None:
    """Where a command is found. Such a server's PATH has none of `places`, so one outside them wins."""
    path = [str(world.cwd / each) for each in (world.variable("PATH") or os.defpath).split(":")]
    found = shutil.which(name, path=":".join(sorted(path, key=lambda each: _is_in(each, places))))
    return Path(found) if found else None


def _code_arguments(world: World, server: Server) -> Iterator[str]:
    """Each argument that may be run or obeyed. What follows the name of the server's own program is its data."""
    directory = server.cwd or str(world.cwd)
    is_choosing = _runs_others(server.command) or server.args[:1] == ("compose",)
    for option, value in options_in(with_project_paths(server.args, directory)):
        path = os.path.join(directory, value.removeprefix("file://").removeprefix("file:"))
        is_file = os.path.isfile(path)
        is_script = Path(value).suffix in CODE_ENDINGS or (is_file and "/" in value and os.access(path, os.X_OK))
        if is_choosing or is_script or option in _NAMES_SETTINGS:
            yield path if is_file and (is_script or option in _NAMES_SETTINGS) else value
        is_operand = not option.startswith("-") or option in _BEFORE_A_PROGRAM
        if is_script or (is_operand and not (value in _RUNNERS_VERBS or "=" in value or _runs_others(value))):
            is_choosing = False


def _runs_others(program: str) -> bool:
    name = os.path.basename(program)
    return name in RUNNERS or bool(_INTERPRETERS.fullmatch(name))
