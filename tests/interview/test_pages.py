import asyncio
import socket
import time

import pytest

from policies.errors import Failure
from supervisor.interview import pages
from tests.rig.composer import world_of


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def fetch(machine):
    return lambda url, **rest: asyncio.run(pages.fetch(world_of(machine, AGENT_COMPOSE_FETCH_PRIVATE=1), url, **rest))


def test_a_page_is_read_as_text_after_redirects_in_its_own_encoding(site, fetch):
    html = '<script>x()</script><h1>Caf\xe9</h1><p>Use <code>?</code> &amp; <a href="more">read on</a>.</p>'
    url = site.page("/guide", html.encode("latin-1"), "text/html; charset=iso-8859-1")

    page = fetch(site.page("/old", "", status=302, Location="/guide"))

    text = f"Café\nUse ? & read on <{url.replace('guide', 'more')}>."
    assert page == {"url": url, "untrusted_text": text, "next_offset": None}


def test_a_long_page_comes_in_parts(site, fetch):
    url = site.page("/long", "a" * pages.MAX_CHARACTERS + "end", "text/plain")

    assert fetch(url, offset=fetch(url)["next_offset"])["untrusted_text"] == "end"


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"body": "a" * (pages.MAX_BYTES + 1)}, "more than 2,097,152 bytes"),
        ({"body": "", "kind": "image/png"}, "not text"),
        ({"body": "", "status": 403}, "answered 403"),
        ({"body": "", "status": 302, "Location": "/page"}, "redirects"),
        ({"body": "", "Content-Encoding": "gzip"}, "compressed"),
    ],
)
def test_a_page_past_a_limit_is_refused(site, fetch, page, message):
    with pytest.raises(Failure, match=message):
        fetch(site.page("/page", **page))


def test_the_time_limit_covers_a_page_that_trickles(site, fetch, monkeypatch):
    def trickle(stream):
        for _ in range(200):
            stream.write(b"a")
            time.sleep(0.05)

    monkeypatch.setattr(pages, "SECONDS", 0.5)
    with pytest.raises(Failure, match="no whole answer"):
        fetch(site.page("/slow", trickle))


def test_files_and_by_default_private_addresses_are_not_read(machine, site, fetch):
    with pytest.raises(Failure, match="only http"):
        fetch(machine.write("notes.txt", "text").as_uri())
    with pytest.raises(Failure, match="not a public address"):
        asyncio.run(pages.fetch(world_of(machine), site.page("/inside", "text")))
    assert site.asked == []


def test_a_name_that_is_private_only_at_its_second_lookup_gets_no_request(machine, site, monkeypatch):
    real, lookups = socket.getaddrinfo, []

    def changing(host, *rest, **options):
        lookups.append(host)
        if len(lookups) == 1:
            raise socket.gaierror
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", changing)
    url = site.page("/inside", "text").replace("127.0.0.1", "changing.invalid")

    with pytest.raises(Failure, match="not a public address"):
        asyncio.run(pages.fetch(world_of(machine), url))
    assert site.asked == []


def test_a_proxy_may_have_a_private_address(machine, site, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", site.page("", ""))
    site.page(url := "http://guide.invalid/a", "Be brief.")

    assert asyncio.run(pages.fetch(world_of(machine), url))["untrusted_text"] == "Be brief."


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (
            {"results": [{"title": "Guide", "url": "https://guide.example/a", "content": "Be brief."}]},
            "application/json",
        ),
        ('<a href="/l/?to=https%3A%2F%2Fguide.example%2Fa&amp;n=1">Guide</a><p>Be brief.</p>', "text/html"),
    ],
)
def test_search_reads_searxng_or_a_page_of_links(machine, site, answer, kind):
    world = world_of(machine, AGENT_COMPOSE_SEARCH_URL=site.page("/search", answer, kind) + "?q={query}")

    found = asyncio.run(pages.search(world, "c++ & style"))

    assert found == {"untrusted_text": "Guide <https://guide.example/a>\nBe brief."}
    assert site.asked == ["/search?q=c%2B%2B+%26+style"]


def test_a_page_that_names_no_real_encoding_or_port_gets_text_or_one_line(site, fetch):
    assert fetch(site.page("/odd", "text", "text/plain; charset=hex"))["untrusted_text"] == "text"
    with pytest.raises(Failure, match="port"):
        fetch(f"http://127.0.0.1:{site.server_port + 65536}/odd")


def test_markup_that_the_parser_gives_up_on_gets_text_or_one_line(site, fetch):
    assert fetch(site.page("/section", "one <![odd[ x ]]>two", "text/html"))["untrusted_text"] == "one two"
    with pytest.raises(Failure, match="try another"):
        fetch(site.page("/number", f"&#{'9' * 5000};", "text/html"))
