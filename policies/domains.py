"""Entries of a network allow-list: `example.com`, `*.example.com`, an address, each with an optional port."""

import ipaddress
import re
from collections.abc import Iterable

from policies.errors import BadInput

_ENTRY = re.compile(r"(\*|(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::([0-9]{1,5}))?")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def split(entry: str) -> tuple[str, int | None]:
    """An entry's host, in lower case, and its port."""
    text = entry.strip().lower()
    match = _ENTRY.fullmatch(f"[{text}]" if text.count(":") > 1 and "[" not in text and "/" not in text else text)
    if not match or int(match[2] or 1) not in range(1, 65536):
        raise BadInput(f"{entry!r} is no network entry; write example.com, *.example.com or localhost:8080")
    return match[1].strip("[]"), int(match[2]) if match[2] else None


def covers(entry: str, host: str, port: int | None) -> bool:
    """`*.example.com` covers every name beneath example.com, and not example.com itself."""
    pattern, only_port = split(entry)
    named = pattern == host or (pattern.startswith("*") and host.endswith(pattern[1:]))
    return named and only_port in (None, port)


def allowed(entries: Iterable[str], host: str, port: int | None) -> bool:
    return any(covers(entry, host, port) for entry in entries)


def common(first: tuple[str, ...] | None, second: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """What both lists allow. None allows everything."""
    if first is None or second is None:
        return second if first is None else first
    pairs = ((first, second), (second, first))
    return tuple(dict.fromkeys(entry for mine, other in pairs for entry in mine if allowed(other, *split(entry))))


def may_connect(entries: Iterable[str], host: str, port: int, address: str) -> bool:
    """A wildcard reaches public addresses only. Link-local ones, where clouds keep credentials, must be listed."""
    found = ipaddress.ip_address(address.partition("%")[0])
    found = getattr(found, "ipv4_mapped", None) or found
    exact = [entry for entry in entries if "*" not in entry]
    if (found.is_global and not found.is_multicast) or allowed(exact, str(found), port):
        return True
    return not found.is_link_local and allowed(exact, host, port)
