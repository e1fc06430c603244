import asyncio
import json

import pytest

from supervisor.config.panel import Form, Panel

FILE = ".oxagen/workspace.json"


@pytest.fixture
def press(machine, world):
    """Press keys in a panel, and return its rows, its status line and any open form's problem."""
    machine.write("~/.oxagen/managed.json", {"vcs": {"branch": {"convention": "[red]{slug}\x1b[2J"}}})
    machine.write(FILE, '{\n  // ours\n  "issues": {"provider": "github"}\n}\n')

    async def run(keys):
        panel = Panel(world(), "workspace")
        async with panel.run_test() as pilot:
            await pilot.press(*keys)
            rows = [[str(cell) for cell in panel.table.get_row_at(n)] for n in range(panel.table.row_count)]
            problem = str(panel.screen.query_one("#problem").content) if isinstance(panel.screen, Form) else None
            return rows, str(panel.status.content), problem

    return lambda *keys: asyncio.run(run(keys))


def test_each_value_shows_its_scope_and_lock_and_stays_text(press):
    assert press()[0] == [
        ["vcs.branch.convention", "org", "locked", "[red]{slug} [2J"],
        ["issues.provider", "workspace", "", "github"],
    ]


def test_search_then_edit_saves_and_keeps_comments(machine, press):
    rows, status, problem = press("/", *"iss", "enter", "enter", *"linear", "enter")

    assert (rows, problem) == ([["issues.provider", "workspace", "", "linear"]], None)
    assert "Saved" in status and "// ours" in machine.read(FILE)


def test_a_locked_value_cannot_be_edited_or_deleted(press):
    for key in "ed":
        _, status, problem = press(key)

        assert "locked by managed.json (org)" in status and problem is None


def test_an_invalid_value_keeps_the_form_open_and_the_file_as_it_was(machine, press):
    assert "'github' or 'linear'" in press("down", "e", "q", "enter")[2]
    assert "github" in machine.read(FILE)


def test_values_and_rules_are_added_to_the_chosen_scope_and_deleted_on_confirmation(machine, press):
    press("s", "n", "k", "enter", "1", "enter", "s", "a", "c", "enter", *"Go", "enter", "y", "enter")

    assert json.loads(machine.read(".oxagen/repo.json"))["k"] == 1
    rule = {"id": "go", "kind": "rule", "text": "Go", "origin": "manual", "enforced": True}
    assert json.loads(machine.read("~/.oxagen/user.json"))["languages"] == {"c": {"items": [rule]}}

    assert press("/", *"iss", "escape", "d", "enter")[0]
    assert not press("/", *"iss", "escape", "d", "y", "enter")[0]
