import pytest

from policies.runs_later import why_it_runs_later


@pytest.mark.parametrize(
    ("path", "word"),
    [
        (".git/hooks/pre-push", "hook"),
        (".git/modules/lib/a/hooks/anything", "hook"),
        ("tools/hooks/pre-commit", "hook"),
        (".husky/_/h", "hook"),
        ("sub/.git/config", "git settings"),
        (".bare/worktrees/main/config.worktree", "git settings"),
        ("sub/.git", "where git finds"),
        ("web/.ENVRC", "direnv"),
        (".claude/settings.local.json", "harness"),
        (".vscode/tasks.json", "editor"),
        (".venv/lib/python3.12/site-packages/x.pth", "Python"),
        ("odd\nname/.envrc", "direnv"),
    ],
)
def test_what_runs_later_is_named_with_its_reason(path, word):
    assert word in why_it_runs_later(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/config",
        "src/hooks/use-thing.ts",
        "models/weights.pth",
        "my.envrc",
        ".git/hooks/pre-push.sample",
        ".git/refs/heads/config",
        ".git/refs/remotes/origin",
        "node_modules/x/pre-commit",
    ],
)
def test_ordinary_files_are_not(path):
    assert why_it_runs_later(path) is None


def test_an_executable_counts_only_if_it_is_new_and_no_diff_shows_it():
    assert why_it_runs_later("build/tool", is_new_executable=True, is_ignored=True)
    assert not why_it_runs_later("build/tool", is_ignored=True)
    assert not why_it_runs_later("scripts/tool", is_new_executable=True)


def test_a_harness_can_name_more():
    assert why_it_runs_later(".goose/recipes/a.yaml", harness_settings=[".goose"]) == "harness settings"
    assert not why_it_runs_later(".goosebumps", harness_settings=[".goose"])
