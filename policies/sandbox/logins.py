"""Where tools keep their logins, and which hosts each login is for. A reader takes a file's text and yields them."""

import base64
import binascii
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from policies.errors import BadInput
from policies.sandbox import domains

_URL = r"""https?://[^\s"'<>,|]++"""
_SECRET_KEYS = ("token", "password", "oauth_token", "job_token", "npmAuthToken", "npmAuthIdent")
_URL_KEYS = ("url", "service", "repository", "npmRegistryServer", "api_host")
_SHORTEST_TOKEN = 20


class FoundLogin(NamedTuple):
    hosts: tuple[str, ...]
    """Each as `host:port`. Empty for a server that is not reached over TLS."""
    written: str
    """The secret as the file has it, or the reference to a variable."""
    encoding: Literal["plain", "url", "base64"] = "plain"
    has_user: bool = False
    """It is `user:password`."""

    @property
    def variable(self) -> str | None:
        found = re.fullmatch(r"\$\{(\w+)(?:\?|:?-[^}]*)?\}|\$([A-Z_][A-Z0-9_]*)", self.written)
        return found and (found[1] or found[2])

    @property
    def value(self) -> str:
        return self._text().partition(":")[2] if self.has_user else self._text()

    def written_with(self, stand_in: str) -> str:
        text = f"{self._text().partition(':')[0]}:{stand_in}" if self.has_user else stand_in
        return base64.b64encode(text.encode()).decode() if self.encoding == "base64" else text

    def _text(self) -> str:
        if self.encoding == "base64":
            return _decoded(self.written)
        return unquote(self.written) if self.encoding == "url" else self.written


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text + "==").decode()
    except (binascii.Error, ValueError):
        return ""


def place_of(url: str) -> str | None:
    """The `host:port` of a URL, or of a bare host. None if it names no single host."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host, _ = domains.split(parts.hostname or "")
        port = parts.port or (80 if parts.scheme.endswith("http") else domains.HTTPS_PORT)
    except (ValueError, BadInput):
        return None
    return None if "*" in host or host[0] == "@" else domains.join(host, port)


def secure_places(*urls: str | None) -> tuple[str, ...]:
    secure = (url for url in urls if url and ("://" not in url or re.match(r"(sparse\+)?https://", url)))
    return tuple(dict.fromkeys(filter(None, map(place_of, secure))))


def urls_in(text: str) -> list[str]:
    return re.findall(_URL, text)


def without_comments(text: str) -> str:
    return re.sub(r"(?m)(^|[ \t])[#;].*+", "", text)


def in_urls(text: str) -> Iterator[FoundLogin]:
    """A token may also stand in the user's place."""
    for url in urls_in(without_comments(text)):
        user, _, password = url.split("/")[2].rpartition("@")[0].partition(":")
        if password and password != "x-oauth-basic":
            yield FoundLogin(secure_places(url), password, "url")
        elif len(user) >= _SHORTEST_TOKEN and "%40" not in user:
            yield FoundLogin(secure_places(url), user, "url")


def in_npmrc(text: str) -> Iterator[FoundLogin]:
    """A login's key has no scheme, so the file's registries say which hosts are reached without TLS."""
    unencrypted = {url.split("/")[2] for url in urls_in(without_comments(text)) if url.startswith("http:")}
    line = r"""(?m)^[ \t"']*+//([^/\s]++)\S*:(_authToken|_password|_auth)[ \t"']*+=[ \t"']*+([^\s"';#]++)"""
    for host, key, written in re.findall(line, text):
        login = FoundLogin(() if host in unencrypted else secure_places(host), written, has_user=key == "_auth")
        if key == "_authToken":
            yield login
        else:  # npm would decode a variable's stand-in, so that login is left out
            yield login._replace(hosts=() if login.variable else login.hosts, encoding="base64")


def in_tables(table: object, hosts: tuple[str, ...], named: Mapping[str, tuple[str, ...]] = {}) -> Iterator[FoundLogin]:
    """A secret is for the URL beside it, or else for what its table's key names, or else for the `hosts` around it."""
    if isinstance(table, list):
        for each in table:
            yield from in_tables(each, hosts, named)
    if not isinstance(table, dict):
        return
    if urls := [url for key in _URL_KEYS if isinstance(url := table.get(key), str) and url]:
        hosts = (*secure_places(*urls), *(hosts if "api_host" in table else ()))
    if "http" in (table.get("api_protocol"), table.get("protocol")):
        hosts = ()
    for key, value in table.items():
        if key in _SECRET_KEYS and isinstance(value, str) and value:
            if key != "npmAuthIdent":
                yield FoundLogin(hosts, value)
            else:
                yield FoundLogin(hosts, value, "plain" if ":" in value else "base64", has_user=True)
        elif isinstance(key, str):
            is_host = "." in key or ":" in key or key.endswith("localhost")
            own = secure_places(key.removeprefix("//")) if is_host else hosts
            yield from in_tables(value, named.get(key, own), named)


def ini_tables(text: str) -> dict[str, Any]:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:  # its message quotes the line
        raise BadInput("not valid INI") from None
    return {name: dict(parser[name]) for name in parser.sections()}


def in_netrc(text: str, hosts: tuple[str, ...]) -> Iterator[tuple[str, str, FoundLogin]]:
    """The machine, user and login of each entry for one of `hosts`. An entry names no port, so `hosts` gives it."""
    words = shlex.shlex(re.sub(r"(?m)^[ \t]*+#.*+|^macdef .*+(?>\n.++)*+", "", text), posix=True)
    words.whitespace_split, words.commenters, words.quotes = True, "", '"'
    entries: list[dict[str, str]] = [{}]
    try:
        for word in words:
            if word in ("machine", "default"):
                entries.append({})
            if word != "default":
                entries[-1][word] = next(words, "")
    except ValueError:
        raise BadInput("a quote is not closed") from None
    for entry in entries:
        machine = entry.get("machine", "").lower()
        own = tuple(place for place in hosts if machine in (place, domains.split(place)[0]))
        if own and entry.get("password"):
            yield machine, entry.get("login", ""), FoundLogin(own, entry["password"])


def github_places(host: str) -> tuple[str, ...]:
    """An enterprise server has its API on its own name, and GitHub's own hosting has it on others."""
    if host == "github.com":
        return secure_places(host, "api.github.com", "uploads.github.com", "gist.github.com")
    return secure_places(host, *([f"api.{host}", f"uploads.{host}"] if host.endswith(".ghe.com") else []))
