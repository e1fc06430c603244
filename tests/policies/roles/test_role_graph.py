import pytest

from policies.errors import BadInput
from policies.formats.kdl import parse_kdl
from policies.roles.role_graph import Pattern, role_graph_from, select

IDS = ["cam-a", "cam-b", "lab-1"]


def selected(*selectors):
    return sorted(select(IDS, *(tuple(Pattern(glob, "f:1") for glob in globs) for globs in selectors)))


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([[], []], IDS),
        ([["cam-*"], ["*-a"]], ["cam-a"]),
        ([["lab-?", "cam-[^a]"]], ["cam-b", "lab-1"]),
    ],
)
def test_selectors_narrow_in_turn(selectors, expected):
    assert selected(*selectors) == expected


@pytest.mark.parametrize(
    ("selectors", "message"),
    [
        ([["lab1"]], "did you mean 'lab-1'"),
        ([["cam-*"], ["lab-1"]], "'lab-1' matches no skill"),
        ([["cam-*", "*-a"]], "'cam-a' matches both"),
        ([["cam-["]], "matches no skill"),
    ],
)
def test_a_pattern_must_match_and_not_overlap(selectors, message):
    with pytest.raises(BadInput, match=message):
        selected(*selectors)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repositories {}", "has no roles node"),
        ('repositories { repository a path="../b"; }\nroles', "not of the form owner/repo"),
        ('repositories { repository a path="/b"; }\nroles', "not of the form owner/repo"),
        ('repositories { org a owner="b"; }\nroles', "selects no skill"),
        ("repositories { global a; }\nroles", "unknown repository 'a'"),
        ("roles {\nrole a { use-org labs; }\n}", "f:2: unknown org 'labs'"),
        ("roles {\nrole a\nrole a\n}", "f:3: role 'a' is given twice"),
        ('roles { role a { composed-skills "x"; }; }', "did you mean 'composed-skill'"),
    ],
)
def test_a_bad_graph_is_refused_with_its_place(text, message):
    with pytest.raises(BadInput, match=message):
        role_graph_from(parse_kdl(text, "f"))
