import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.config.merge import differences, merged, same


def items(*pairs):
    return {"languages": {"go": {"items": [{"id": name, "text": text} for name, text in pairs]}}}


def deny(*names):
    return {"launch": {"mcp": {"deny": list(names)}}}


@pytest.mark.parametrize(
    ("base", "local", "server", "result"),
    [
        ({}, {"a": {"x": 1}}, {"a": {"y": 2}}, {"a": {"x": 1, "y": 2}}),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 1, "b": 2}, {"b": 2}),
        ({"a": {"x": 1}}, {}, {"a": {"x": 1, "y": 2}}, {"a": {"y": 2}}),
        ({"a": {"x": 1, "y": 1}}, {}, {"a": {"x": 1}}, {}),
        ({"a": 1}, {"a": 1, "b": 1}, {"a": True}, {"a": True, "b": 1}),
        (items(("a", "1")), items(("a", "2")), items(("a", "1"), ("b", "1")), items(("a", "2"), ("b", "1"))),
        (deny("a", "b"), deny("b", "c"), deny("a", "b", "d"), deny("b", "c", "d")),
        ({}, {"locked": ["vcs"]}, {"locked": ["vision"]}, {"locked": ["vcs", "vision"]}),
    ],
)
def test_separate_changes_both_survive(base, local, server, result):
    document, conflicts = merged(base, local, server)

    assert same(document, result) and not conflicts


@pytest.mark.parametrize(
    ("base", "local", "server", "key"),
    [
        ({"a": 1}, {"a": 2}, {"a": 3}, "a"),
        ({"a": {"x": 1}}, {}, {"a": {"x": 2}}, "a.x"),
        ({}, {"a": {"x": 1}}, {"a": "text"}, "a"),
        ({"goals": ["a"]}, {"goals": ["a", "b"]}, {"goals": ["a", "c"]}, "goals"),
        (items(("a", "1")), items(("a", "2")), items(("a", "3")), "languages.go.items.a"),
    ],
)
def test_a_conflict_is_named_and_goes_to_the_preferred_side(base, local, server, key):
    assert [conflict.key for conflict in merged(base, local, server)[1]] == [key]
    assert merged(base, local, server, "local")[0] == local
    assert merged(base, local, server, "server")[0] == server


def test_an_empty_list_differs_from_no_list():
    nowhere = {"sources": {"user": {"skills": []}}}

    assert [change.key for change in differences({}, nowhere)] == ["sources.user.skills"]


documents = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(st.integers(0, 2), lambda inner: st.dictionaries(st.sampled_from("abc"), inner, min_size=1)),
)


@given(documents, documents, documents)
def test_the_sides_are_treated_alike_and_no_new_value_is_lost(base, local, server):
    result, conflicts = merged(base, local, server, "local")

    assert same(result, merged(base, server, local, "server")[0])
    for change in differences(base, local):
        if isinstance(change.second, int):
            value = result
            for key in change.path:
                value = value[key]
            assert value == change.second
    if not conflicts:
        assert same(merged(server, result, server)[0], result)
