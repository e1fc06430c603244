import json

import pytest

from tests.rig.machine import FIXTURES

FILE = ".oxagen/workspace.json"


@pytest.fixture
def config(machine):
    return lambda *words, **options: machine.acompose("config", *words, **options)


@pytest.fixture
def full(machine):
    machine.write(FILE, (FIXTURES / "config/workspace.json").read_text())


def test_get_prints_the_value_and_its_scope(machine, config, full):
    assert config("get", "commands.test.0.run").stdout == "commands.test.0.run: pytest -q  (workspace)\n"
    assert config("get", "issues.linear").stdout == 'issues.linear: {"team":"SHOP","apiKeyEnv":"LINEAR_KEY"}\n'
    assert machine.json("config", "get", "orgSlug", "--json") == {
        "path": "orgSlug",
        "value": "acme",
        "scope": "workspace",
    }

    unset = config("get", "vcs.brnach")
    assert unset.stdout == "vcs.brnach: (not set)\n" and "did you mean 'vcs.branch'" in unset.stderr


def test_explain_shows_winner_shadowed_lock_and_origin(machine, config, full):
    machine.write("~/.oxagen/managed.json", {"vcs": {"branch": {"convention": "{id}"}}})

    assert config("explain", "vcs.branch.convention").stdout.splitlines() == [
        "vcs.branch.convention: locked by managed.json (org)",
        "  value: {id}",
        "  shadows: {type}/{slug} in workspace.json (workspace)",
    ]
    items = config("explain", "languages.python").stdout
    assert "items.no-eval: enforced by workspace.json (workspace)" in items
    assert "items.paths: most specific: workspace.json (workspace)" in items
    assert "origin: scan, source AGENTS.md, confidence 0.8" in items


def test_add_replaces_by_id_and_remove_takes_it_from_every_language(machine, config):
    config("add", "python", "rule", "Never use eval()!", "--enforced", "--confidence", "0")
    config("add", "js", "rule", "Old", "--id", "never-use-eval")
    assert "Replaced" in config("add", "js", "policy", "New", "--id", "never-use-eval").stdout

    languages = json.loads(machine.read(FILE))["languages"]
    rule = {"id": "never-use-eval", "kind": "rule", "text": "Never use eval()!", "origin": "manual"}
    assert languages["python"]["items"] == [{**rule, "enforced": True, "confidence": 0}]
    assert languages["js"]["items"] == [{**rule, "kind": "policy", "text": "New"}]

    assert "by workspace.json (workspace)" in config("remove", "never-use-eval", "--scope", "repo", status=1).stderr
    config("remove", "never-use-eval")
    assert "eval" not in machine.read(FILE)


def test_set_says_when_its_value_will_not_be_the_one_in_force(config, full):
    assert "overridden here by workspace.json" in config("set", "issues.provider", "github", "--scope", "user").stderr
    assert "not trusted to loosen sandbox.mode" in config("set", "launch.sandbox.mode", "off").stderr
    assert "did you mean 'vision'" in config("set", "vison.statement", "x").stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["set", "token", "x"], 2, "harness's own settings"),
        (["set", "a..b", "x"], 2, "not a path"),
        (["set", "issues.provider", "jira"], 1, "'github' or 'linear'"),
        (["init", "--scope", "org"], 2, "read-only"),
        (["add", "c", "law", "x"], 2, "'law' is not one of"),
        (["explian", "a"], 2, "did you mean 'explain'"),
        (["set", "a", "\udcff"], 1, "not UTF-8"),
        (["set", "a", '{"a":' * 900 + "1" + "}" * 900], 1, "nested more than 64 deep"),
        (["add", "", "rule", "x"], 2, "cannot name a language"),
        (["edit"], 1, "needs a terminal"),
    ],
)
def test_a_bad_command_gets_one_line_and_writes_nothing(machine, config, words, status, message):
    (line,) = config(*words, status=status).stderr.splitlines()

    assert message in line
    assert not list(machine.home.glob("**/.oxagen"))


def test_lint_flags_near_misses_and_lets_other_unknown_keys_be(machine, config, full):
    config("lint")
    machine.write(".oxagen/repo.json", {"x-ours": 1, "locked": ["vsc"], "vcs": {"pullrequest": {"base": "dev"}}})

    key, lock = config("lint", status=1).stdout.splitlines()

    assert "repo.json: unknown key 'vcs.pullrequest' (did you mean 'pullRequest'?)" in key
    assert "the lock on 'vsc' covers nothing that this file sets (did you mean 'vcs'?)" in lock


def test_doctor_lists_files_and_fails_only_for_an_invalid_one(machine, config, full):
    machine.write(".oxagen/repo.json", {"vcs": {"branch": {"convention": "mine"}}})
    report = config("doctor").stdout
    assert "vcs.branch.convention in repo.json (repo) has no effect" in report
    assert "worktrees.setup in ~/project/.oxagen/workspace.json is not trusted" in report

    machine.write("~/.oxagen/user.json", "{")
    files = machine.json("config", "doctor", "--json", status=1)["files"]
    assert [file["state"] for file in files] == ["absent", "invalid", "active", "active"]


def test_prompt_prints_the_orgs_rules_even_when_the_workspace_file_is_broken(machine, config):
    rule = {"id": "r", "kind": "rule", "text": "Ship no secrets", "enforced": True, "origin": "manual"}
    machine.write("~/.oxagen/managed.json", {"languages": {"all": {"items": [rule]}}})
    machine.write(FILE, "{")

    done = config("prompt", status=1)

    assert "- [all] Ship no secrets" in done.stdout and "workspace.json:1" in done.stderr


def test_validate_checks_a_host_config(machine, config):
    machine.write("host.yaml", "operating_context: [acme/shop]\n")
    assert "is valid" in config("validate", "host.yaml").stdout

    machine.write("host.yaml", "sorces: []\n")
    assert "did you mean 'sources'" in config("validate", "host.yaml", status=1).stderr
    assert "no such file" in config("validate", "missing.yaml", status=1).stderr


def test_init_writes_proposals_that_no_lock_defeats_at_the_top_of_the_checkout_once(machine, config):
    machine.write("~/.oxagen/managed.json", {"commands": {"lint": [{"run": "org-lint"}]}})
    machine.write("go.mod", "module example.com/shop\n")
    machine.write("sub/file", "")

    assert "commands.test: go test ./..." in config("init", cwd=machine.path("sub")).stdout
    first = machine.read(FILE)
    assert list(json.loads(first)) == ["$schema", "version", "commands", "packageManagers"]
    assert list(json.loads(first)["commands"]) == ["build", "test"]

    machine.write("Cargo.toml", "")
    assert "already exists" in config("init").stdout and machine.read(FILE) == first


@pytest.mark.parametrize(
    ("path", "values", "expected"),
    [
        ("launch.sandbox.allow", ["aws", "gh"], ["aws", "gh"]),
        ("worktrees.setup", ["echo 'a b'"], [{"run": "echo 'a b'"}]),
    ],
)
def test_one_entry_for_a_list_is_answered_with_the_command_that_adds_it(machine, config, path, values, expected):
    for value in values:
        refused = config("set", path, value, "--scope", "user", status=1)
        machine.run("sh", "-c", refused.stderr.partition("the whole of it: ")[2])

    assert machine.json("config", "get", path, "--json")["value"] == expected


@pytest.mark.parametrize("value", ["a,b", "[a]"])
def test_a_mistyped_list_is_not_offered_as_one_entry(config, value):
    assert "should be a list" in config("set", "launch.mcp.deny", value, status=1).stderr


def test_a_seat_does_not_take_the_servers_that_it_cannot_see_for_gone(machine, config):
    machine.inventory(notes=machine.marker("notes"))
    config("build")
    before = machine.read(FILE)

    refused = machine.acompose("engineer", "shell", "-c", "acompose config build", status=1)
    linted = machine.acompose("engineer", "shell", "-c", "acompose config lint")

    assert "run this outside" in refused.stderr and "not checked" in linted.stderr
    assert "notes" in before and machine.read(FILE) == before


def test_a_seat_builds_an_index_of_the_workspace_alone(machine, config):
    config("set", "sources.scan", '["workspace"]')
    machine.skill(".claude/skills", "deploy")

    machine.acompose("engineer", "shell", "-c", "acompose config build")

    assert "deploy" in machine.read(FILE)
