"""Fetching and searching, for a harness that cannot. This runs in the seat, so its network rules apply."""

import asyncio
import ipaddress
import json
import re
import socket
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, quote_plus, urljoin, urlsplit

import httpx2

from policies.errors import Failure
from policies.world import World
from supervisor.base.version import VERSION
from supervisor.mcp.interview_server import FETCH_PRIVATE, SEARCH_URL

MAX_BYTES = 2 << 20
MAX_CHARACTERS = 20_000
MAX_REDIRECTS = 5
SECONDS = 20
DEFAULT_SEARCH = "https://lite.duckduckgo.com/lite/?q={query}"
_MAX_RESULTS = 10
# Uncompressed, so that the limit on bytes holds for what is unpacked.
_HEADERS = {"User-Agent": f"acompose/{VERSION}", "Accept-Encoding": "identity"}
_UNREAD = ("script", "style", "noscript", "template", "svg", "nav", "select")
_INLINE = ("a", "abbr", "b", "code", "em", "i", "kbd", "small", "span", "strong", "sub", "sup", "td", "th")


async def fetch(world: World, url: str, offset: int = 0) -> dict[str, object]:
    url, text = await _download(url, private=world.variable(FETCH_PRIVATE) == "1")
    end = offset + MAX_CHARACTERS
    return {"url": url, "untrusted_text": text[offset:end], "next_offset": end if end < len(text) else None}


async def search(world: World, query: str) -> dict[str, object]:
    """Search the web. The endpoint answers with SearXNG's JSON, or with a page of links."""
    endpoint = world.variable(SEARCH_URL) or DEFAULT_SEARCH
    if "{query}" not in endpoint:
        raise Failure(f"{SEARCH_URL} has no {{query}}; write it like https://HOST/search?format=json&q={{query}}")
    # The user chose the endpoint, so it may be on their own network.
    _, text = await _download(endpoint.replace("{query}", quote_plus(query)), private=True)
    try:
        results = json.loads(text)["results"][:_MAX_RESULTS]
        text = "\n\n".join(f"{each.get('title', '')} <{each['url']}>\n{each.get('content', '')}" for each in results)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # a page, which is text already
    return {"untrusted_text": text[:MAX_CHARACTERS]}


async def _download(url: str, private: bool) -> tuple[str, str]:
    """The address after redirects, and its text."""
    try:
        async with asyncio.timeout(SECONDS), httpx2.AsyncClient(headers=_HEADERS, timeout=None) as client:
            for _ in range(MAX_REDIRECTS + 1):
                await _check_address(httpx2.URL(url), private)
                extensions = {} if private else {"trace": _PeerCheck(httpx2.URL(url))}
                async with client.stream("GET", url, extensions=extensions) as response:
                    if not response.next_request:
                        return url, await _text(response)
                    url = str(response.next_request.url)
    except TimeoutError:
        raise Failure(f"no whole answer in {SECONDS} s; try another page") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise Failure(f"the page cannot be read ({str(error) or type(error).__name__}); try another") from None
    raise Failure(f"more than {MAX_REDIRECTS} redirects; try another page")


async def _check_address(url: httpx2.URL, private: bool) -> None:
    if url.scheme not in ("http", "https") or not url.host:
        raise Failure("only http and https addresses can be read; give a whole URL")
    if not 0 <= (url.port or 0) < 1 << 16:
        raise Failure(f"{url.port} is not a port; correct the address")
    try:
        found = [] if private else await asyncio.get_running_loop().getaddrinfo(url.host, None)
    except socket.gaierror:
        return  # behind a proxy only that can look names up, and without one the request fails
    for each in found:
        _check_public(url, str(each[4][0]))


def _check_public(url: httpx2.URL, address: str) -> None:
    if not ipaddress.ip_address(address).is_global:
        raise Failure(f"{url.host} is not a public address; the user allows those with {FETCH_PRIVATE}=1")


class _PeerCheck:
    """Checks where a connection really led before anything is sent, since a second lookup can give another address."""

    def __init__(self, url: httpx2.URL) -> None:
        self._url = url
        self._is_direct = False

    async def __call__(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.started":
            self._is_direct = details["host"] == self._url.raw_host.decode()  # a proxy may well be on loopback
        elif event == "connection.connect_tcp.complete" and self._is_direct:
            stream = details["return_value"]
            try:
                _check_public(self._url, stream.get_extra_info("server_addr")[0])
            except Failure:
                await stream.aclose()
                raise


async def _text(response: httpx2.Response) -> str:
    kind = response.headers.get("Content-Type", "text/plain").partition(";")[0].strip().lower()
    if response.status_code != httpx2.codes.OK:
        raise Failure(f"the server answered {response.status_code}; try another page")
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise Failure(f"{kind} is not text; try another page")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Failure("the server sends the page only compressed; try another")
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > MAX_BYTES:
            raise Failure(f"the page has more than {MAX_BYTES:,} bytes; try a smaller one")
    try:
        text = data.decode(response.encoding or "utf-8", errors="replace")
    except LookupError:  # a codec that is not for text, such as hex
        text = data.decode(errors="replace")
    return _Prose(str(response.url)).of(text) if "html" in kind else text


class _Prose(HTMLParser):
    """A page's words, with each link's address after its text."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._parts: list[str] = []
        self._unread = 0
        self._link = ""

    def of(self, page: str) -> str:
        # A browser takes `<![...>` for a comment, where older parsers raise AssertionError.
        self.feed(page.replace("<![", "<! ["))
        self.close()
        lines = (line.rstrip() for line in "".join(self._parts).split("\n"))
        return "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unread += tag in _UNREAD
        if tag == "a":
            self._link = self._destination(dict(attrs).get("href") or "#")
        self._parts.append(" " if tag in ("td", "th") else "" if tag in _INLINE else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._unread = max(0, self._unread - (tag in _UNREAD))
        if tag == "a" and self._link:
            self.handle_data(f" <{self._link}>")
        elif tag not in _INLINE:
            self._parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._unread:
            self._parts.append(data)

    def _destination(self, href: str) -> str:
        """Where a link leads, taken out of the redirect in which a search engine wraps each result."""
        try:
            url = "" if href.startswith("#") else urljoin(self._url, href)
            addresses = (*(value for _, value in parse_qsl(urlsplit(url).query)), url)
        except ValueError:
            return ""
        return next((each for each in addresses if re.match("https?://", each)), "")
