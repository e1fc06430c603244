import ckdl
import pytest
from hypothesis import assume, given, settings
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
        '/-gone "a{\\"" \\\n "b"\n',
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
        ("a\nb {\n c", "f:2: this { is never closed"),
        ("a\n}", "f:2: this } closes nothing"),
        ("a\n/* b", "f:2: this comment never ends"),
        ('a "\\u{d800}"', "f:1: not valid KDL"),
        ("a {" * 100_000, "f:1: nested more than 64 deep"),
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

    assert all(1 <= int(place.split(":")[1]) <= text.count("\n") + 1 for place in found)


def plain(nodes):
    return [(each.name, list(each.arguments), each.properties, plain(each.children)) for each in nodes]


def by_ckdl(nodes):
    return [(each.name, each.args, each.properties, by_ckdl(each.children)) for each in nodes]


COMMON = ['"a b"', '"\\n\\"\\\\\\u{e9}"', '""', '"// {"', "1", "-007", "0x1F", "1_0.5e3", "/* /* */ */ 2"]
VERSIONS = [
    [*COMMON, "true", "null", 'r"a\\"', 'r#"a"b"#', '"a\nb\\/"'],
    [*COMMON, "#false", "#inf", "é-.,", '#"a\\"b"#', '"\\s\\ \n b"', '"""\n  a\\t\n\n   "b"\n  """', '#"""\n\\\n"""#'],
]


def documents(values):
    entry = st.tuples(
        st.sampled_from([" ", " k=", ' "a b"=', " /-", " /-k=", " \\ // c\n"]), st.sampled_from(values)
    ).map("".join)
    head = st.tuples(st.sampled_from(["a", '"b c"', "/-d", "\tr"]), st.lists(entry, max_size=3).map("".join))

    def nodes(inner):
        block = st.builds(str.format, st.sampled_from(["", " {{{}}}", " /-{{\n{}}}"]), inner)
        node = st.tuples(head.map("".join), block, st.sampled_from(["\n", ";", " // c\n\n"])).map("".join)
        return st.lists(node, max_size=3).map("".join)

    return nodes(nodes(st.just("")))


@settings(max_examples=200, derandomize=True)
@given(st.one_of(map(documents, VERSIONS)))
def test_a_document_is_read_as_the_ckdl_library_reads_it(text):
    try:
        expected = by_ckdl(ckdl.parse(text, version="any").nodes)
    except ckdl.ParseError:
        assume(False)

    assert plain(parse_kdl(text, "f").children) == expected
