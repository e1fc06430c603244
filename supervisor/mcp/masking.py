"""An entry as it may be shown: variable references as written, and no literal value that could be a secret."""

import re
import shlex
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from policies.config.launch_policy import McpRules
from policies.mcp.inventory import REFERENCE, Entry
from policies.mcp.servers import Server
from supervisor.base.secrets import is_secret
from supervisor.mcp.tool_limits import in_words, tool_scope

MASK = "***"

_URL = re.compile(r"([A-Za-z][\w+.:-]{0,30}://)(?:(.*)@(?=[^@]*$))?([^/?#]*)([^?#]*)(.*)", re.S)
_FLAG = re.compile(r"--[A-Za-z][\w.-]{0,40}|-[A-Za-z]")
_PLAIN = re.compile(r"[\w@./~:+-]*")
_SECRET_WORD = re.compile(r"key|token|secret|pass|auth|cred", re.I)
_TOKEN = re.compile(
    r"[A-Za-z0-9]{24}"  # longer than words get
    r"|(?=[A-Za-z]{0,11}[0-9])[A-Za-z0-9]{12}"  # long, with a digit
    r"|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-"  # a UUID
    r"|\b(?:sk|pk|gh[oprsu]|glpat|xox[a-z])[-_]"  # a well-known prefix
)
# What follows these flags of npx, uvx, python and docker is the thing to run.
_BEFORE_PROGRAM = ("-y", "--yes", "-m", "--from", "--package", "--rm", "-i")


def masked(entry: Entry) -> dict[str, Any]:
    """The entry's launch settings under their usual keys."""
    if entry.url:
        headers = {name: _header(value) for name, value in entry.all_headers.items()}
        shown: dict[str, Any] = {"url": _url(entry.url), "headers": headers}
    else:
        program, *arguments = entry.words
        shown = {
            "command": program if program.startswith("/") and " -" not in program else _argument(program, ""),
            "args": list(map(_argument, arguments, ["", *arguments])),
            "env": {name: _value(value) for name, value in entry.env.items()},
            "cwd": _references(entry.cwd),
        }
    return {key: value for key, value in shown.items() if value}


def masked_line(entry: Entry) -> str:
    shown = masked(entry)
    words = [shown["url"]] if entry.url else [shown["command"], *shown.get("args", ())]
    line = " ".join(shlex.quote(word) if " " in word or not word else word for word in words)
    details = [f"{name}={value}" for name, value in shown.get("env", {}).items()]
    details += [f"{name}: {value}" for name, value in shown.get("headers", {}).items()]
    details += [f"in {shown['cwd']}"] if "cwd" in shown else []
    return f"{line} ({', '.join(details)})" if details else line


def may_hold_secret(entry: Entry) -> bool:
    return MASK in masked_line(entry)


def has_credential(server: Server) -> bool:
    """Whether a remote server's definition may carry its own login. Any header counts."""
    address = urlsplit(server.url or "")
    in_query = any(_SECRET_WORD.search(name) or is_secret(name, value) for name, value in parse_qsl(address.query))
    return bool(server.headers or "@" in address.netloc or _TOKEN.search(address.path) or in_query)


def _references(text: str) -> str:
    return REFERENCE.sub(lambda found: f"${{{found[2]}:-{MASK}}}" if found[3] else found[0], text)


def _value(text: str) -> str:
    """Keep the references, and mask whatever is around them."""
    parts, done = [], 0
    for found in REFERENCE.finditer(text):
        parts += [MASK if found.start() > done else "", _references(found[0])]
        done = found.end()
    return "".join(parts) + (MASK if done < len(text) else "")


def _header(text: str) -> str:
    scheme, space, rest = text.partition(" ")
    return f"{scheme} {_value(rest)}" if space and scheme.lower() in ("bearer", "basic", "token") else _value(text)


def _url(text: str) -> str:
    parts = _URL.fullmatch(text)
    if not parts:
        return _value(text)
    scheme, credentials, host, path, query = parts.groups()
    # An @ in a query or path cannot be told from one after a password with odd characters in it.
    if credentials and any(mark in credentials for mark in "?#"):
        return scheme + MASK
    login = f"{_value(credentials)}@" if credentials else ""
    segments = "/".join(map(_word, path.split("/")))
    host = _references(host) if _PLAIN.fullmatch(REFERENCE.sub("", host)) else MASK
    return scheme + login + host + segments + query[:1] + "&".join(map(_setting, query[1:].split("&")))


def _setting(text: str) -> str:
    name, equals, value = text.partition("=")
    return f"{name}={_value(value)}" if equals and value.strip("=") and _word(name) == name else _value(text)


def _word(text: str) -> str:
    literal = REFERENCE.sub("", text)
    return _references(text) if _PLAIN.fullmatch(literal) and not _TOKEN.search(literal) else _value(text)


def _argument(word: str, previous: str) -> str:
    """Mask an argument. Nothing marks one as secret, so a flag's value shows only if it is a path or a program."""
    after_flag = previous.startswith("-") and "=" not in previous and previous not in ("--", *_BEFORE_PROGRAM)
    if after_flag and _SECRET_WORD.search(previous) and not word.startswith("--"):
        return _value(word)
    if _FLAG.fullmatch(word):
        return word
    if _URL.fullmatch(word):
        return _url(word)
    if "=" in word:
        return _setting(word)
    if word.startswith("-"):
        return word[:2] + _value(word[2:])
    if word.startswith(("/", "./", "../", "~/", "${HOME}/")):
        return "/".join(map(_word, word.split("/")))
    has_login = ":" in word.rpartition("@")[0]
    return _value(word) if after_flag or has_login else _word(word)


def record_of(name: str, entry: Entry) -> dict[str, Any]:
    scope = entry.scope
    blocked = entry.all_blocked_tools or entry.blocked_tools
    limits = {"allowedTools": entry.allowed_tools, "blockedTools": blocked, "tools": scope.tools or None}
    limits_set = {key: value for key, value in limits.items() if value is not None}
    return {"name": name, "roles": scope.roles, "workspaces": scope.workspaces, **limits_set, **masked(entry)}


def audience_of(entry: Entry) -> str:
    scope = entry.scope
    words = ", ".join(scope.roles) or "every role"
    if scope.workspaces:
        words += f" in {', '.join(scope.workspaces)}"
    if entry.switched_off:
        return f"{words}, but disabled"
    limits = [in_words(tool_scope(McpRules.model_construct(), "", entry))]
    limits += [f"{role}: {in_words({'allowed': [tools], 'blocked': []})}" for role, tools in scope.tools.items()]
    limits += [f"granted {', '.join(scope.allow)}"] * bool(scope.allow)
    limits += (
        []
        if scope.trusts_workspace is None
        else [f"{'trusts' if scope.trusts_workspace else 'distrusts'} the workspace"]
    )
    return f"{words} ({said})" if (said := "; ".join(filter(None, limits))) else words


def lines_of(name: str, entry: Entry) -> list[str]:
    return [f"{name}: {masked_line(entry)}", f"  for {audience_of(entry)}"]
