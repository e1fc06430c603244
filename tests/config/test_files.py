import json
import os

import pytest

from policies.errors import BadInput
from supervisor.config.files import config_files, resolved_config
from tests.rig.machine import FIXTURES

CLEAN = (FIXTURES / "config/workspace.json").read_text()


def test_all_four_scopes_are_found_from_a_subdirectory_of_one_of_several_repositories(machine, world):
    machine.write("~/.oxagen/managed.json", {"a": "org"})
    machine.write("~/.oxagen/user.json", {"b": "user"})
    machine.write("~/suite/.oxagen/workspace.json", {"c": "workspace"})
    machine.write("~/suite/api/.oxagen/repo.json", {"d": "repo"})
    machine.write("~/suite/api/src/deep/file", "")
    machine.run("git", "init", "-q", machine.path("~/suite/api"))
    deep = world("~/suite/api/src/deep")

    assert list(resolved_config(deep).data.values()) == ["org", "user", "workspace", "repo"]
    assert config_files(deep).of("workspace").directory == machine.path("~/suite")


def test_a_linked_worktree_has_its_own_tracked_file_and_the_main_checkouts_untracked_one(machine, world, worktree):
    machine.write(".oxagen/repo.json", {"a": "committed"})
    tree = worktree()
    machine.write(".oxagen/repo.json", {"a": "edited in main"})
    machine.write(".oxagen/workspace.json", {"b": "untracked"})

    assert resolved_config(world(tree)).data == {"b": "untracked", "a": "committed"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "// ours\n" + CLEAN.replace('"version": 1,', '"version": 1, /* only one */'),
        CLEAN.replace('["vcs.branch"]', '["vcs.branch",]').removesuffix("\n}\n") + ",\n}\n",
    ],
    ids=["bom", "crlf", "comments", "trailing commas"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(machine, world, text):
    machine.write(".oxagen/workspace.json", CLEAN)
    clean = resolved_config(world()).data

    machine.write(".oxagen/workspace.json", text)

    assert resolved_config(world()).data == clean
    assert clean["vision"] == json.loads(CLEAN)["vision"]


def test_an_org_file_that_is_a_dangling_link_or_a_pipe_is_not_taken_for_absent(machine, world):
    org = machine.write("~/.oxagen/managed.json", "")
    for make in (lambda: org.symlink_to("unmounted"), lambda: os.mkfifo(org)):
        org.unlink()
        make()

        with pytest.raises(BadInput, match=r"managed\.json"):
            config_files(world()).require("org")


@pytest.fixture
def with_etc(machine):
    """Run a command in a private mount namespace, whose /etc holds only this managed.json."""
    if machine.run("sh", "-c", "unshare -rm true", status=None).returncode:
        pytest.skip("user namespaces are not available")

    def run(document, mode, *argv, **options):
        script = f'mount -t tmpfs none /etc && mkdir /etc/oxagen && cat >$0 && chmod {mode} $0 && exec "$@"'
        command = ["unshare", "-rm", "sh", "-c", script, "/etc/oxagen/managed.json", "acompose", *argv]
        return machine.run(*command, input=json.dumps(document), **options)

    return run


def test_the_machines_org_file_outranks_the_one_in_the_home(machine, with_etc):
    machine.write("~/.oxagen/managed.json", {"launch": {"sandbox": {"mode": "off"}, "pause": "never"}})

    lines = with_etc({"launch": {"sandbox": {"mode": "auto"}}}, 644, "config", "explain", "launch").stdout

    assert "launch.sandbox.mode: locked by /etc/oxagen/managed.json (org)\n  value: auto" in lines
    assert "launch.pause: locked by managed.json (org)" in lines


def test_a_machine_file_that_anyone_can_write_is_refused(with_etc):
    assert "others than root can write it" in with_etc({}, 666, "config", "get", "launch", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"managed\.json:1: empty"),
        ('{"launch": {"mcp": {"deny": ["a"],\n /* "}" */ deny: []}}}', r"managed\.json:2: 'deny' is set twice"),
    ],
)
def test_an_org_file_that_would_lose_a_rule_unseen_is_refused(machine, world, text, message):
    machine.write("~/.oxagen/managed.json", text)

    with pytest.raises(BadInput, match=message):
        resolved_config(world())
