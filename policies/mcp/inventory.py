"""The MCP inventory's format, which is mcporter's with our `x-aos` key, and its variable forms."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AliasChoices, Field, model_validator

from policies.errors import BadInput, did_you_mean
from policies.formats.documents import Model, OpenModel, validate

SERVERS = "mcpServers"
SCOPE = "x-aos"

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Lookup = Callable[[str], str | None]

_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
REFERENCE = re.compile(rf"^\$env:({_NAME})\Z|\\?\$\{{(?:env:)?({_NAME})(?::-([^}}]{{0,4096}}+))?\}}")
# Editors write `${env:VAR}` and `${input:ID}`. Neither is a variable with a default.
_EDITORS_OWN = "(?:input|command|config|file|secrets?):(?!-)"
_WHOLE_REFERENCE = re.compile(rf"\$\{{(?!{_EDITORS_OWN})(?:env:)?({_NAME})(?::-|:|-)?([^}}]*)\}}")
_FOREIGN_REFERENCE = re.compile(rf"\$\{{{_EDITORS_OWN}|(?<!\$)\{{(?:env|file):")
_SHELL_REFERENCE = re.compile(r"(?:Bearer |--[\w-]+=)?\$[A-Z_][A-Z0-9_]*(?:/\S*)?")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_COMMAND_PIECE = re.compile(r"""\\(.)|(['" ])|([^\\'" ]+|\\)""", re.S)

# In mcporter's order of priority.
_ALIASES = {
    "url": ("baseUrl", "base_url", "url", "serverUrl", "server_url"),
    "command": ("command", "executable"),
    "bearer_token": ("bearerToken", "bearer_token"),
    "bearer_token_env": ("bearerTokenEnv", "bearer_token_env"),
    "allowed_tools": ("allowedTools", "allowed_tools"),
    "blocked_tools": ("blockedTools", "blocked_tools"),
    "blocked_elsewhere": ("disabledTools", "disabled_tools", "excludeTools"),
}
_KEYS = {
    *(key for keys in _ALIASES.values() for key in keys),
    "args",
    "env",
    "cwd",
    "headers",
    "enabled",
    "disabled",
    SCOPE,
}


def _squashed(key: str) -> str:
    return key.strip().lower().replace("-", "").replace("_", "")


_MEANT = {_squashed(key): key for key in sorted(_KEYS, reverse=True)} | {
    "aos": SCOPE,
    "role": f"{SCOPE}.roles",
    "roles": f"{SCOPE}.roles",
    "workspaces": f"{SCOPE}.workspaces",
}


def _tool_list_meant_by(key: str) -> str | None:
    found = re.fullmatch(r"(allow|block)(ed)?tools?", _squashed(key))
    return f"{found[1]}edTools" if found else None


def _aliased(name: str, default: object = None) -> Any:
    return Field(default=default, validation_alias=AliasChoices(*_ALIASES[name]))


class Scope(OpenModel):
    """Who gets a server. An empty list sets no limit."""

    roles: list[str] = Field(default_factory=list)
    workspaces: list[Annotated[str, Field(pattern=r"^(/|~/|~$)[^\x00]*$")]] = Field(default_factory=list)
    tools: dict[str, list[str]] = Field(default_factory=dict)
    """For each role that gets only some of its tools, their names or globs."""
    trusts_workspace: bool | None = Field(default=None, alias="trustsWorkspace")
    """Whether it may run the project's files. By default it may only if it has no secrets and no grants."""
    allow: list[str] = Field(default_factory=list)
    """Sandbox grants that the server needs."""
    original_name: str | None = Field(default=None, alias="originalName")

    @model_validator(mode="before")
    @classmethod
    def _no_near_misses(cls, data: Any) -> Any:
        """Other tools may keep keys here, but a mistyped limit would give the server to everybody."""
        limits = ("roles", "workspaces", "tools", "trustsWorkspace")
        for key in data if isinstance(data, dict) else ():
            if meant := _tool_list_meant_by(key):
                raise ValueError(f"{key!r} has no effect here (put {meant!r} beside {SCOPE!r})")
            if key not in (*limits, "allTools", "allow", "originalName") and (hint := did_you_mean(key, limits)):
                raise ValueError(f"unknown key {key!r}{hint}")
        return data


class Entry(OpenModel):
    """One server, with its variables unexpanded."""

    url: Text = _aliased("url", "")
    command: Any = _aliased("command", "")
    args: list[Text] = Field(default_factory=list)
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Text] = Field(default_factory=dict)
    cwd: Text = ""
    headers: dict[Text, Text] = Field(default_factory=dict)
    bearer_token: Text = _aliased("bearer_token", "")
    bearer_token_env: Annotated[str, Field(pattern=r"^([A-Za-z_]\w*)?$")] = _aliased("bearer_token_env", "")
    allowed_tools: list[str] | None = _aliased("allowed_tools")
    blocked_tools: list[str] | None = _aliased("blocked_tools")
    blocked_elsewhere: list[str] = _aliased("blocked_elsewhere", [])
    """Other programs' names for `blockedTools`, which come along when an entry is pasted."""
    type: Any = None
    auth: Any = None
    """`oauth` if the harness has to log in to it, or `none` if nobody has to."""
    enabled: bool = True
    disabled: bool = False
    scope: Scope = Field(default_factory=Scope, alias=SCOPE)

    def __repr_args__(self) -> list[tuple[str, object]]:
        return [("scope", self.scope)]  # any other field may hold a secret

    @model_validator(mode="before")
    @classmethod
    def _no_near_misses(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("should be an object with a command or a url")
        for key in data:
            if key not in _KEYS and (meant := _MEANT.get(_squashed(key)) or _tool_list_meant_by(key)):
                raise ValueError(f"unknown key {key!r} (did you mean {meant!r}?)")
        return {key: value for key, value in data.items() if value is not None}

    @property
    def all_blocked_tools(self) -> list[str]:
        return [*(self.blocked_tools or ()), *self.blocked_elsewhere]

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        words = self.command if isinstance(self.command, list) else [self.command]
        if not all(isinstance(word, str) and not _NOT_TEXT.search(word) for word in words):
            raise ValueError("command should be text or a list of text")
        if self.url and not (is_web_address(self.url) or REFERENCE.match(self.url)):
            raise ValueError("url should start with http:// or https://")
        if not (self.url or any(self.words[:1])):
            raise ValueError("needs a command or a url")
        return self

    @property
    def words(self) -> list[str]:
        """The program and its arguments."""
        if isinstance(self.command, list):
            return self.command
        return [self.command, *self.args] if self.args else _split(self.command)

    @property
    def all_headers(self) -> dict[str, str]:
        token = f"${{{self.bearer_token_env}}}" if self.bearer_token_env else self.bearer_token
        if not token:
            return self.headers
        others = {name: value for name, value in self.headers.items() if name.lower() != "authorization"}
        return {**others, "Authorization": f"Bearer {token}"}

    @property
    def _texts(self) -> list[tuple[str, str]]:
        """Each value in which variables are filled in, after the name of its place."""
        return [
            *(("url", self.url), ("cwd", self.cwd)),
            *((f"argument {at}" if at else "command", word) for at, word in enumerate(self.words)),
            *((f"env {name}", value) for name, value in self.env.items()),
            *((f"header {name}", value) for name, value in self.all_headers.items()),
        ]

    @property
    def unfilled(self) -> list[str]:
        """The places that hold another program's kind of reference, which the server would get as it is written."""
        return [
            place for place, text in self._texts if _FOREIGN_REFERENCE.search(text) or _SHELL_REFERENCE.fullmatch(text)
        ]

    @property
    def variables(self) -> set[str]:
        """Those that its definition refers to."""
        texts = [text for _, text in self._texts]
        whole = (_WHOLE_REFERENCE.fullmatch(text) for text in self.env.values())
        names = {found[1] or found[2] for text in texts for found in REFERENCE.finditer(text)}
        return names | {found[1] for found in whole if found}

    @property
    def switched_off(self) -> bool:
        return self.disabled or not self.enabled

    @property
    def sse(self) -> bool:
        return bool(self.url and self.type == "sse")

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for entries that start the same server, however they are spelled and whoever gets them."""
        allowed = None if self.allowed_tools is None else frozenset(self.allowed_tools)
        tools = allowed, frozenset(self.all_blocked_tools)
        if self.url:
            return self.url, frozenset((name.lower(), value) for name, value in self.all_headers.items()), tools
        return tuple(self.words), frozenset(self.env.items()), self.cwd, tools


class _Inventory(Model):
    servers: dict[Annotated[str, Field(min_length=1)], Entry] = Field(alias=SERVERS)


def definitions_in(document: dict[str, Any], source: Path | str) -> dict[str, Any]:
    """The document's servers as they are written."""
    if SERVERS not in document and (others := sorted(document.keys() - {"imports", "$schema"})):
        raise BadInput(f"{source}: {SERVERS} is missing, and {others[0]!r} is not read; put the servers in {SERVERS}")
    definitions = document.get(SERVERS, {})
    if not isinstance(definitions, dict):
        raise BadInput(f"{source}: {SERVERS}: should be an object of servers by name; correct that value")
    return definitions


def entries_of(definitions: dict[str, Any], source: Path | str) -> dict[str, Entry]:
    """Validated entries, sorted by name."""
    if not definitions:
        return {}
    return dict(sorted(validate(_Inventory, {SERVERS: definitions}, source).servers.items()))


def is_web_address(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://"))


class Unset(Exception):
    """A variable that a value needs is not set. The argument is its name."""


def expanded(text: str, lookup: Lookup) -> str:
    """Fill in `${VAR}`, `${env:VAR}`, `${VAR:-default}` and a whole-value `$env:VAR`."""

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        value = lookup(name) if found[3] is None else lookup(name) or found[3]
        if value is None:
            raise Unset(name)
        return value

    return REFERENCE.sub(value_of, text) if "$" in text else text


def expanded_setting(text: str, lookup: Lookup) -> str:
    """Fill in a value of `env`, where a whole-value reference also takes `${VAR-default}` and `${VAR:default}`."""
    whole = _WHOLE_REFERENCE.fullmatch(text)
    return lookup(whole[1]) or whole[2] if whole and whole[2] else expanded(text, lookup)


def _split(command: str) -> list[str]:
    """Split as mcporter does. Unlike in a shell, a backslash escapes inside any quotes and empty words vanish."""
    words: list[list[str]] = [[]]
    quote = ""
    for escaped, special, plain in _COMMAND_PIECE.findall(command.strip()):
        if special == " " and not quote:
            words.append([])
        elif special and quote in ("", special):
            quote = "" if quote else special
        else:
            words[-1].append(escaped or special or plain)
    return ["".join(word) for word in words if word]
