import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from policies.formats.frontmatter import join_frontmatter, read_frontmatter, split_frontmatter


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("---\nname: a\ndescription: Lint it.\n---\nBody\n", {"name": "a", "description": "Lint it."}),
        ("\ufeff---\r\nname: a\r\n---\r\nBody\r\n", {"name": "a"}),
        ("\n--- \nname:a\n---  \nBody\n", {"name": "a"}),
        ("---\nuse: when: it\n  breaks\ntags: [a, b]\n---\nBody\n", {"use": "when: it breaks", "tags": ["a", "b"]}),
        ("---\nargument-hint: [a] [b]\nshown: false\n---\nBody\n", {"argument-hint": "[a] [b]", "shown": False}),
        ("---\nname: a\nname: b\n---\nBody\n", {"name": "b"}),
        ("---\n---\nBody\n", {}),
        ("Body\n", {}),
    ],
)
def test_fields_as_people_write_them(text, fields):
    assert split_frontmatter(text) == (fields, "Body\n")


@pytest.mark.parametrize("text", ["---\nname: never closed\n", "---\nA paragraph between rules.\n---\nMore\n"])
def test_rules_are_not_frontmatter(text):
    assert split_frontmatter(text) == ({}, text)


@given(st.lists(st.text("anoy: #\t'\"[{-&*|é\x85", max_size=8), min_size=1, max_size=3))
def test_what_is_called_valid_is_valid_and_the_rest_can_be_made_so(values):
    head = "".join(f"key{index}: a{value}\n" for index, value in enumerate(values))

    fields, body, valid = read_frontmatter(f"---\n{head}---\nBody\n")

    if valid:
        assert yaml.load(head, yaml.CSafeLoader) == fields
    assert read_frontmatter(join_frontmatter(fields, body)) == (fields, body, True)
