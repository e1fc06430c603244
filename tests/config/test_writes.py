import json
import subprocess

import pytest

from policies.config.edits import Locked, put_item, set_typed, set_value
from policies.errors import BadInput, UsageError
from supervisor.config.writes import edit_scope

FILE = ".oxagen/workspace.json"
RULE = {"id": "r", "kind": "rule", "text": "org's", "origin": "manual"}


def write(world, path, text, scope="workspace"):
    return edit_scope(world, scope, lambda document: set_typed(document, scope, path, text))


def test_32_concurrent_sets_lose_nothing(machine):
    commands = [[machine.bin / "acompose", "config", "set", f"packageManagers.k{n}", f"v{n}"] for n in range(32)]
    options = {"env": machine.environment(), "cwd": machine.project, "stdout": subprocess.DEVNULL}

    processes = [subprocess.Popen(command, **options) for command in commands]

    assert [process.wait() for process in processes] == [0] * 32
    assert json.loads(machine.read(FILE))["packageManagers"] == {f"k{n}": f"v{n}" for n in range(32)}
    assert [path.name for path in machine.path(".oxagen").iterdir()] == ["workspace.json"]


def test_a_write_keeps_comments_order_unknown_keys_and_line_endings(machine, world):
    text = '\ufeff{\r\n  // why\r\n  "zeta": {"mine": 1},\r\n  "issues": {"provider": "github"}, /* end */\r\n}\r\n'
    path = machine.write(FILE, text)

    write(world(), "issues.provider", "linear")

    assert path.read_bytes() == text.replace("github", "linear").encode()


def test_a_linked_dotfile_stays_a_link_with_its_mode(machine, world):
    target = machine.write("~/dotfiles/user.json", {}, 0o640)
    link = machine.path("~/.oxagen/user.json")
    link.parent.mkdir()
    link.symlink_to(target)

    write(world(), "launch.pause", "never", "user")

    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640 and "never" in target.read_text()


def test_a_broken_file_is_named_with_its_line_and_never_rewritten(machine):
    machine.write(FILE, broken := '{\n  "a": 1\n  "b": 2\n}')

    for words in (["set", "a", "2"], ["build"], ["get", "a"]):
        assert "workspace.json:3: not valid JSON" in machine.acompose("config", *words, status=1).stderr

    assert machine.read(FILE) == broken


@pytest.mark.parametrize(
    "change",
    [
        lambda document: set_value(document, "vcs.branch.convention", "mine"),
        lambda document: set_value(document, "vcs", {"branch": {"convention": "mine"}}),
        lambda document: set_value(document, "extra", 5),
        lambda document: set_value(document, "extra.key.deeper", 5),
        lambda document: set_value(document, "orgSlug", "mine"),
        lambda document: put_item(document, "c", {**RULE, "text": "mine"}),
    ],
)
def test_a_write_that_a_lock_would_defeat_is_refused(machine, world, change):
    org = {"vcs": {"branch": {"convention": "a"}}, "extra": {"key": 1}, "org": {"slug": "acme"}}
    machine.write("~/.oxagen/managed.json", {**org, "languages": {"c": {"items": [RULE]}}})

    with pytest.raises(Locked, match=r"locked by managed\.json \(org\)"):
        edit_scope(world(), "workspace", change)

    assert not machine.path(FILE).exists()


def test_a_value_that_already_loses_blocks_nothing_else_and_can_be_removed(machine, world):
    machine.write("~/.oxagen/managed.json", {"a": 1})
    machine.write(FILE, {"a": 2})

    assert write(world(), "b", "3").document == {"a": 2, "b": 3}
    assert write(world(), "a", "null").document == {"b": 3}


def test_the_org_file_is_never_written_not_even_through_a_link(machine, world):
    org = machine.write("~/.oxagen/managed.json", "{}")
    machine.path(".oxagen").mkdir()
    machine.path(FILE).symlink_to(org)

    with pytest.raises(UsageError, match="read-only"):
        write(world(), "a", "1", "org")
    with pytest.raises(BadInput, match="is a link to"):
        write(world(), "a", "1")

    assert org.read_text() == "{}"


@pytest.mark.parametrize(
    ("before", "path", "text", "after"),
    [
        ({}, "workspaceId", "123", {"workspaceId": "123"}),
        ({}, "a", "NaN", {"a": "NaN"}),
        ({"a": 1}, "a", "true", {"a": True}),
        ({"orgSlug": "a"}, "org.slug", "b", {"orgSlug": "b"}),
        ({"org": {"slug": "a"}}, "orgSlug", "b", {"org": {"slug": "b"}}),
        ({"a": {"Node.js": 1}}, "a.Node.js", "2", {"a": {"Node.js": 2}}),
        ({"a": [{"run": "x"}]}, "a.0.run", "y", {"a": [{"run": "y"}]}),
        (
            {"launch": {"mcp": {"deny": ["a.b", "c"]}}},
            "launch.mcp.deny.a.b",
            "null",
            {"launch": {"mcp": {"deny": ["c"]}}},
        ),
        ({}, "a.b.c", "null", {}),
        ({}, "commands.test", "pytest -q", {"commands": {"test": [{"run": "pytest -q"}]}}),
    ],
)
def test_paths_and_values_as_typed(machine, world, before, path, text, after):
    machine.write(FILE, before)

    write(world(), path, text)

    assert json.dumps(json.loads(machine.read(FILE))) == json.dumps(after)


def test_a_comment_inside_a_removed_value_is_shown(machine):
    machine.write(FILE, '{\n  "a": {\n    // hard-won\n    "b": "https://example.com"\n  }\n}\n')

    (line,) = machine.acompose("config", "set", "a", "null").stderr.splitlines()

    assert line.endswith("// hard-won")
