import pytest

from policies.errors import BadInput
from policies.formats.documents import (
    decode,
    parse_json,
    parse_own_json,
    parse_own_yaml,
    parse_toml,
    parse_yaml,
    validate,
)
from policies.roles.host_config import HostConfig


def test_json_as_people_save_it():
    """A BOM, CRLF, comments and trailing commas change nothing."""
    data = b'\xef\xbb\xbf{\r\n // why\r\n "a": [1, 2,], /* x */ "b": "//",\r\n}'

    assert parse_json(decode(data, "f"), "f") == {"a": [1, 2], "b": "//"}


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_json, '{"a": 1,\n"b" 2}', "f:2: not valid JSON"),
        (parse_json, "[" * 10_000, "nested more than 64 deep"),
        (parse_yaml, "a: 1\nb: [\n", "f:3: not valid YAML"),
        (parse_yaml, "a: 1\na: 2\n", "f:2: not valid YAML .'a' is set twice"),
        (parse_yaml, "[" * 100, "64 levels"),
        (parse_yaml, "&a [*a]", "once aliases expand"),
        (parse_yaml, "a:\n\tb: 1", "f:2: .*indent with spaces"),
        (parse_yaml, "a: 1\nb:\xa02\nc: 3", "no-break space"),
        (parse_yaml, "hide: [*.pem]", "put quotes around"),
        (parse_yaml, "a: !!bool [b]", "f:1: not valid YAML"),
        (parse_toml, "a = " + "1" * 5000, "not valid TOML"),
        (parse_toml, "a = 1\nb =\n", "line 2"),
    ],
)
def test_a_broken_document_names_its_place(parse, text, message):
    with pytest.raises(BadInput, match=message):
        parse(text, "f")


def test_an_alias_bomb_is_refused_before_it_expands():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]

    with pytest.raises(BadInput, match="once aliases expand"):
        parse_yaml("\n".join(["l0: &l0 x", *levels]), "f")


def test_a_mistyped_key_gets_the_nearest_match():
    with pytest.raises(BadInput, match=r"unknown key 'telemetry\.protocl' .did you mean 'protocol'"):
        validate(HostConfig, {"telemetry": {"protocl": "grpc"}}, "f")


@pytest.mark.parametrize("text", ['{"a": 1,\n"a": 2}', "{a: 1,\n'\\u0061': 2}", '{"a": 1,\n"a": "\\u003a"}'])
def test_a_repeated_key_is_refused_in_our_json_and_the_last_counts_in_a_harnesss(text):
    assert parse_json(text, "f")["a"] != 1

    with pytest.raises(BadInput, match="f:2: 'a' is set twice"):
        parse_own_json(text, "f")


@pytest.mark.parametrize(
    "typed", ["off", "No", "1:30", "007", "1_000", "1.10", "0x1F", "+1", ".inf", "2024-01-02", "="]
)
def test_our_yaml_keeps_what_was_typed(typed):
    assert parse_own_yaml(f"a: [12, 1.5, true]\nb: {typed}", "f") == {"a": [12, 1.5, True], "b": typed}


def test_a_harnesss_yaml_keeps_its_numbers():
    assert parse_yaml("[0.70, 0x1F, 0, 010, 1:30]", "f") == [0.7, 31, 0, "010", "1:30"]
