import json
import random
import re

import pyjson5
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.errors import BadInput
from policies.formats.jsonc_edit import rewritten

WORDS = st.sampled_from(["a", "b", "c", "é", "//x", "/*", '"', "]", "\\", "\u2028"])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0, 1.5]) | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
OBJECTS = st.dictionaries(WORDS, VALUES, min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("original", "data", "expected"),
    [
        ('{"a": 1, /* why */ "b": 2}', {"b": 3, "a": 1}, '{"a": 1, /* why */ "b": 3}'),
        ('{"a": 1}', {"a": True}, '{"a": true}'),
        ('{\n\t"a": 1 // one\n}\n', {"a": 1, "b": [2]}, '{\n\t"a": 1, // one\n\t"b": [\n\t\t2\n\t]\n}\n'),
        ('\ufeff{\r\n "a": 1,\r\n}\r\n', {"a": 1, "b": 2}, '\ufeff{\r\n "a": 1,\r\n "b": 2,\r\n}\r\n'),
        ('{\n  "a": 1,\n  // old\n  "b": [/* gone */]\n}', {"a": 1}, '{\n  "a": 1\n  // old\n}'),
        ('{"a": /* stays */ 1, "b": 2}', {"b": 2}, '{ /* stays */  "b": 2}'),
        ('{\n  "r": ["a", "b"]\n}', {"r": ["a", "b", "c"]}, '{\n  "r": ["a", "b", "c"]\n}'),
        ('["a", "b", "c"]', ["b"], '["b"]'),
        ("[\n 1, // one\n 2, // two\n 3\n]", [0, 2, 3], "[\n 0, // one\n 2, // two\n 3\n]"),
        ("[\n 1, // one\n 2 // two\n]", [0, 1, 2], "[\n 0,\n 1, // one\n 2 // two\n]"),
        ('{\n  "s": {\n    // none yet\n  }\n}', {"s": {"a": 1}}, '{\n  "s": {\n    "a": 1\n    // none yet\n  }\n}'),
        ("{a: 'x', b: 0x10}", {"a": "y", "b": 16}, '{a: "y", b: 0x10}'),
        ('{"a": 1, "a": 2, "b": 3}', {"b": 3}, '{"b": 3}'),
        ('{"a": 1, "a": 2}', {"a": 3}, '{"a": 1, "a": 3}'),
        ("", {"a": 1}, '{\n  "a": 1\n}\n'),
        ("{}\n", {"a": 1}, '{\n  "a": 1\n}\n'),
        ("// soon", {}, "// soon\n{}\n"),
    ],
)
def test_only_what_changed_is_rewritten(original, data, expected):
    assert rewritten(original, data) == expected


def test_text_that_does_not_parse_is_refused():
    with pytest.raises(BadInput, match=r"f\.json:2: not valid JSON"):
        rewritten('{\n"a": }', {}, "f.json")


def mutated(value, other, chance):
    if chance.random() < 0.1:
        return other
    if isinstance(value, dict):
        kept = {key: mutated(item, other, chance) for key, item in value.items() if chance.random() < 0.8}
        return {**kept, "new": other} if chance.random() < 0.4 else kept
    if isinstance(value, list):
        items = [mutated(item, other, chance) for item in value if chance.random() < 0.8]
        items.insert(chance.randint(0, len(items)), other)
        return items[: chance.randint(0, 6)]
    return value


def typed(value, chance, path, comments):
    """JSON with random gaps. `comments` learns the path of the value that each comment is inside."""

    def gap():
        mark = f"c{len(comments)};"
        text = chance.choice(["", "", " ", "\n  ", "\r\n", f'/*{mark}"*/', f" //{mark}] \n"])
        if mark in text:
            comments[mark] = path
        return text

    if not isinstance(value, dict | list):
        return json.dumps(value)
    keyed = isinstance(value, dict)
    members = [
        gap() + (json.dumps(key) + gap() + ":" + gap()) * keyed + typed(item, chance, (*path, key), comments) + gap()
        for key, item in (value.items() if keyed else enumerate(value))
    ]
    inside = ",".join(members) + ("," if members and chance.random() < 0.3 else "") + gap()
    return f"{{{inside}}}" if keyed else f"[{inside}]"


def survives(path, old, new):
    for key in path:
        if not (isinstance(old, dict) and isinstance(new, dict) and key in new):
            return False
        old, new = old[key], new[key]
    return type(old) is type(new)


@settings(max_examples=300)
@given(OBJECTS, VALUES, st.integers())
def test_any_edit_gives_the_data_and_keeps_the_comments_of_what_stays(old, other, seed):
    chance, comments = random.Random(seed), {}
    original = typed(old, chance, (), comments)
    new = mutated(old, other, chance)

    result = rewritten(original, new)

    assert json.dumps(pyjson5.decode(result), sort_keys=True) == json.dumps(new, sort_keys=True)
    must_stay = {mark for mark, path in comments.items() if survives(path, old, new) and mark in original}
    assert must_stay <= set(re.findall(r"c\d+;", result))
    assert rewritten(original, old) == original


@given(OBJECTS, VALUES, st.integers(), st.sampled_from(["  ", "    ", "\t"]))
def test_a_formatted_file_stays_formatted(old, other, seed, indent):
    new = mutated(old, other, random.Random(seed))

    result = rewritten(json.dumps(old, indent=indent), new)

    assert json.dumps(json.loads(result), indent=indent).replace("\\u00e9", "é") == result.replace("\\u00e9", "é")
