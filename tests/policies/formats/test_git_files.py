import subprocess

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from policies.formats.git_files import HEADER, parse_config, pointer_target

HEADERS = ["[a]\n", "[A-1] ", "[a.B]\r\n", '[a "B.c"]\n', '[a.b\t "]\\"\\\\\\x"]', '[a ""] # [b]\n', "[a][b]\n"]
# No tab between words: whether it becomes a space depends on git's version.
PIECES = [
    "a",
    "B c",
    " ",
    '"#;"',
    '" d\t"',
    '""',
    "\\\\",
    '\\"',
    "\\n",
    "\\t",
    "\\\n",
    "\\\r\n[b]",
    " # e\\",
    ";",
    "=",
    "é",
]
value = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
key = st.sampled_from(["k = ", "\tKey-2=", " k\t= \t", "flag\n#", "flag \r\n; "])
setting = st.tuples(key, value, st.sampled_from(["\n", "\r\n", "\n \n"])).map("".join)
section = st.tuples(st.sampled_from(HEADERS), st.lists(setting, max_size=3).map("".join)).map("".join)
text = st.tuples(st.sampled_from(["", "\ufeff"]), st.lists(section, max_size=3).map("".join)).map("".join)


def listed(config):
    return [
        (b".".join(filter(None, [each.section, each.subsection, each.key])), each.value)
        for each in parse_config(config)
        if each.key not in (HEADER, b"")
    ]


@settings(max_examples=300, derandomize=True)
@given(text.map(str.encode))
@example(b"[a]\nk = v\\")
def test_a_config_is_read_as_git_reads_it(config):
    command = ["git", "config", "--file", "-", "--list", "-z"]
    done = subprocess.run(command, input=config, capture_output=True, env={"PATH": "/usr/bin:/bin"}, cwd="/")
    assume(done.returncode == 0)
    entries = [entry.partition(b"\n") for entry in done.stdout.split(b"\0")[:-1]]

    assert listed(config) == [(name.replace(b"..", b"."), text if has else None) for name, has, text in entries]


@given(st.lists(st.sampled_from(["[", "]", "a", " ", '"', "\\", "\n", "\r", "=", "#", "\0"])).map("".join))
def test_a_mistake_hides_nothing_that_follows_it(mistake):
    assert listed(f"{mistake}\n\n[include]\npath = x".encode())[-1] == (b"include.path", b"x")


@pytest.mark.parametrize(
    ("name", "data", "path"),
    [
        (".git", b"gitdir: ../a b\r\n", b"../a b"),
        (".git", b"../a\n", None),
        ("commondir", b"../..\n", b"../.."),
        ("gitdir", b"a\0b", None),
        ("gitdir", b"\n", None),
    ],
)
def test_a_pointer_names_one_path_or_none(name, data, path):
    assert pointer_target(name, data) == path
