import pytest

from policies.errors import BadInput
from policies.sandbox import domains


@pytest.mark.parametrize(
    ("entry", "host", "port", "covered"),
    [
        ("Example.COM.", "example.com", 22, True),
        ("example.com", "a.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("[::1]:80", "::1", 80, True),
    ],
)
def test_what_an_entry_covers(entry, host, port, covered):
    assert domains.covers(entry, host, port) == covered


@pytest.mark.parametrize("entry", ["", "https://example.com", "a.*.com", "*example.com", "a:0", "a:65536", "a b"])
def test_a_malformed_entry_is_refused(entry):
    with pytest.raises(BadInput, match="no network entry"):
        domains.split(entry)


@pytest.mark.parametrize(
    ("entries", "address", "allowed"),
    [
        (["*.example.com"], "8.8.8.8", True),
        *((["*.example.com"], each, False) for each in ("10.0.0.1", "127.0.0.1", "100.64.0.1", "224.0.0.1", "fd00::1")),
        *((["*"], each, False) for each in ("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fe80::1%eth0")),
        (["a.example.com"], "10.0.0.1", True),
        (["a.example.com"], "169.254.1.1", False),
        (["a.example.com", "169.254.1.1"], "169.254.1.1", True),
        (["*.example.com", "10.0.0.1:80"], "10.0.0.1", False),
    ],
)
def test_which_addresses_a_name_may_resolve_to(entries, address, allowed):
    assert domains.may_connect(entries, "a.example.com", 443, address) == allowed


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (None, ("a.com",), ("a.com",)),
        (("*.a.com", "b.com"), ("x.a.com", "c.com"), ("x.a.com",)),
        (("*.a.com:443",), ("x.a.com",), ("x.a.com:443",)),
        (("a.com:80",), ("a.com:443",), ()),
        (("*",), ("localhost", "10.0.0.1", "a.com"), ("a.com",)),
    ],
)
def test_what_two_lists_have_in_common(first, second, both):
    assert domains.common(first, second) == domains.common(second, first) == both


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        (["@npm"], ["@NPM", "a.test"], ["@npm"]),
        (["*"], ["@npm"], ["@npm"]),
        (["@npm"], ["@pypi"], []),
        (["@pypi"], ["pypi.org:443", "a.test"], ["pypi.org:443"]),
        (["@github"], ["*.github.com"], ["*.github.com"]),
        (["a.test"], ["@go"], []),
    ],
)
def test_a_service_keeps_its_name_only_where_both_lists_allow_all_of_it(first, second, shared):
    assert domains.common(tuple(first), tuple(second)) == domains.common(tuple(second), tuple(first)) == tuple(shared)


def test_a_services_wildcard_reaches_no_private_address():
    assert domains.allowed(["@github"], "raw.githubusercontent.com", 443)
    assert not domains.may_connect(["@github"], "raw.githubusercontent.com", 443, "10.0.0.1")


def test_a_mistyped_service_is_named():
    with pytest.raises(BadInput, match=r"unknown service '@pipy'.*@pypi"):
        domains.check("@pipy")
