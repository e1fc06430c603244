"""Entries of a network allow-list: `example.com`, `*.example.com`, an address, each with an optional port.

An entry such as `@npm` stands for the hosts of that service.
"""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from policies.errors import BadInput, did_you_mean
from policies.sandbox.services import SERVICES

_ENTRY = re.compile(r"(\*|(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::([0-9]{1,5}))?")
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
MAX_HOST = 253
HTTPS_PORT = 443
_PROXY_PORT = 3128
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@lru_cache(maxsize=4096)
def split(entry: str) -> tuple[str, int | None]:
    """An entry's host, in lower case, and its port."""
    text = entry.strip().lower()
    if text in SERVICES:
        return text, None
    if text.startswith("@"):
        raise BadInput(f"unknown service {entry!r}{did_you_mean(text, SERVICES)}; use one of {', '.join(SERVICES)}")
    match = _ENTRY.fullmatch(f"[{text}]" if text.count(":") > 1 and "[" not in text and "/" not in text else text)
    if not match or len(match[1]) > MAX_HOST or int(match[2] or 1) not in range(1, 65536):
        raise BadInput(f"{entry!r} is no network entry; write example.com, *.example.com or localhost:8080")
    return match[1].strip("[]"), int(match[2]) if match[2] else None


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def with_ports(entries: Iterable[str]) -> tuple[str, ...]:
    """The hosts of a secret. Another port may be another program's, so an entry with none means that of HTTPS."""
    return tuple(host if host in SERVICES else join(host, port or HTTPS_PORT) for host, port in map(split, entries))


def services_in(entries: Iterable[str]) -> list[str]:
    return [host for host, _ in map(split, entries) if host in SERVICES]


def _spelled_out(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(each for entry in entries for each in SERVICES.get(split(entry)[0], (entry,)))


def check(entry: str) -> None:
    """Refuse an entry that no connection can match, though `split` may read it."""
    host, _ = split(entry)
    if ":" in host or host.rpartition(".")[2].isdecimal():
        try:
            ipaddress.ip_address(host)
        except ValueError as error:
            form = "IPv6 address such as [2001:db8::1]" if ":" in host else "address of four numbers from 0 to 255"
            raise BadInput(f"{entry!r} is no network entry; write a name, or one {form}") from error


def covers(entry: str, host: str, port: int | None) -> bool:
    """`*.example.com` covers every name beneath example.com, and not example.com itself."""
    pattern, only_port = split(entry)
    if pattern in SERVICES and pattern != host:
        return allowed(SERVICES[pattern], host, port)
    named = pattern == host or (pattern.startswith("*") and host.endswith(pattern[1:]))
    return named and only_port in (None, port)


def _is_local(host: str) -> bool:
    """Whether the name alone shows that it is no public host."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host == "localhost"


def opens(entry: str, host: str, port: int | None) -> bool:
    """`covers`, less what a wildcard is sure not to reach."""
    return covers(entry, host, port) and not ("*" in entry and _is_local(host))


def allowed(entries: Iterable[str], host: str, port: int | None) -> bool:
    return any(covers(entry, host, port) for entry in entries)


def common(first: tuple[str, ...] | None, second: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """What both lists allow. None allows everything."""
    if first is None or second is None:
        return second if first is None else first
    if not first or not second:
        return ()
    # A service keeps its name, and so its mirrors, only where both lists allow all of it.
    named = dict.fromkeys(services_in((*first, *second)))
    shared = [service for service in named if allowed(first, service, None) and allowed(second, service, None)]
    whole = _spelled_out(shared)
    first, second = _spelled_out(first), _spelled_out(second)
    related = {*_named_by(first, second), *((i, j) for j, i in _named_by(second, first))}
    for mine, other in ((first[i], second[j]) for i, j in sorted(related)):
        port = split(mine)[1] or split(other)[1]
        for narrow, wide in ((mine, other), (other, mine)):
            host, own_port = split(narrow)
            if own_port in (None, port) and opens(wide, host, port):
                shared.append(narrow if own_port == port else join(host, port or 0))
                break
    return tuple(entry for entry in dict.fromkeys(shared) if entry not in whole)


def _named_by(narrow: tuple[str, ...], wide: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """The places of each two entries whose hosts may cover one another, found without trying every pair."""
    places = defaultdict(list)
    for place, entry in enumerate(wide):
        places[split(entry)[0]].append(place)
    for place, entry in enumerate(narrow):
        host = split(entry)[0]
        for pattern in (host, "*", *(f"*{host[at:]}" for at, mark in enumerate(host) if mark == ".")):
            yield from ((place, other) for other in places.get(pattern, ()))


def may_connect(entries: Iterable[str], host: str, port: int, address: str) -> bool:
    """A wildcard reaches public addresses only. Link-local ones, where clouds keep credentials, must be listed."""
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(found.packed[12:]) if found in _NAT64 else None
        found = found.ipv4_mapped or found.sixtofour or translated or found
    exact = [entry for entry in _spelled_out(entries) if "*" not in entry]
    if (found.is_global and not found.is_multicast) or allowed(exact, str(found), port):
        return True
    return not found.is_link_local and allowed(exact, host, port)


def listening_ports(entries: tuple[str, ...] | None) -> list[int]:
    """The proxy's port in a seat, then each listed loopback port: many clients never send localhost to a proxy."""
    if entries is None:
        return []
    forwarded = {port for host, port in map(split, entries) if port and host in LOOPBACK}
    return [next(port for port in range(_PROXY_PORT, 65536) if port not in forwarded), *sorted(forwarded)]
