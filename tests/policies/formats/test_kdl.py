import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.errors import BadInput
from policies.formats.kdl import parse_kdl


def places(node):
    return [(each.name, each.place) for child in node.children for each in (child, *child.children)]


@pytest.mark.parametrize(
    "text", ['source "kit" required=true', "source kit required=#true", "source kit required=true // true"]
)
def test_both_versions_and_their_mix_read_alike(text):
    (node,) = parse_kdl(text, "f").children

    assert (node.value, node.flag("required")) == ("kit", True)


@pytest.mark.parametrize(
    "noise",
    [
        '/* { /* "\n */ } */\n',
        "/-gone {\n inner; }\n",
        '/-gone "a{\\"" \\\n "z"\n',
        '/-gone r#"{"\n\\"#\n',
        '/-gone #"{\\"#\n// }\n',
        '/-gone """\n"""\n',
        "/-\ngone { inner; }\n",
    ],
)
def test_nodes_know_their_line_past_comments_and_strings(noise):
    document = parse_kdl(f"a /-{{ hidden; }}\n{noise}b {{\n  c; d\n}}\n", "f")

    assert places(document) == [("a", "f:1"), ("b", "f:4"), ("c", "f:5"), ("d", "f:5")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a {\n b "x\n}', "f:2: not valid KDL"),
        ("a {\n b\n c k=\n}", "f:3: not valid KDL"),
        ("a\nb {\n c", "f: not valid KDL (unexpected end of data (unclosed"),
        ("a\n}", "f:2: not valid KDL (unexpected '}')"),
        ("a\n/* b", "f: not valid KDL"),
        ("/*\n\n\n\n*/\na k=\n", "f:6: not valid KDL"),
        ("a b k=true\nc k=\n", "f:2: not valid KDL"),
        ('a "\\u{d800}"', "f:1: not valid KDL"),
        ("a {" * 100_000 + "}" * 100_000, "f:1: nested more than 64 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_its_line(text, message):
    with pytest.raises(BadInput) as error:
        parse_kdl(text, "f")

    assert str(error.value).startswith(message)


PIECES = ["a", " ", "\n", "{", "}", ";", '"', '"""', "#", "r", "/-", "/*", "*/", "//", "\\", "=", "true", "(", ")", "1"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_parses_or_is_refused_with_a_place(text):
    try:
        found = [place for _, place in places(parse_kdl(text, "f"))]
    except BadInput as error:
        found = [str(error)]

    places_in_file = {"f", *(f"f:{line + 1}" for line in range(text.count("\n") + 1))}
    assert all(place.partition(": ")[0] in places_in_file for place in found)


def test_quoted_text_is_kept_where_the_versions_are_mixed():
    (node,) = parse_kdl('// 6" tall\nsource kit root="a=true b" required=false', "f").children

    assert node.properties == {"root": "a=true b", "required": False}
