"""Commands that someone waits on leave out the libraries that they have no use for."""

import json
import re

import pytest

PROFILED = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(done):
    return set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.M))


def tab(machine, typed):
    variables = {"_ACOMPOSE_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": typed.count(" ")}
    return machine.acompose(env=variables | PROFILED)


@pytest.mark.parametrize(
    ("words", "shown"), [("--version", "."), ("whoami", "reviewer"), ("statusline --color", "\x1b[38;2;")]
)
def test_what_a_prompt_calls_does_without_click(machine, words, shown):
    done = machine.acompose("reviewer", "shell", "-c", f"PYTHONPROFILEIMPORTTIME=1 acompose {words}")

    assert shown in done.stdout
    assert imported(done) & {"supervisor", "click", "typing"} == {"supervisor"}


@pytest.mark.parametrize("words", ["--help", "config --help", "serve user list"])
def test_help_and_piped_tables_need_neither_pydantic_nor_rich(machine, words):
    assert imported(machine.acompose(*words.split(), env=PROFILED)) & {"click", "pydantic", "rich"} == {"click"}


def test_a_tab_loads_the_roster_again_only_after_it_changed(machine):
    machine.acompose("role", "new", "tester")
    tab(machine, "acompose ")

    warm = tab(machine, "acompose t")
    machine.acompose("role", "new", "tuner")

    assert warm.stdout.split() == ["plain,tester", "plain,trust"]
    assert "pydantic" not in imported(warm)
    assert "plain,tuner" in tab(machine, "acompose t").stdout.split()


def test_a_settings_tool_is_called_without_the_mcp_sdk(machine):
    done = machine.acompose("settings", "--tool", "proposal_status", env=PROFILED)

    assert json.loads(done.stdout) == {"proposals": []}
    assert imported(done) & {"pydantic", "mcp"} == {"pydantic"}


def test_a_cold_launch_does_without_rich(machine):
    machine.inventory()
    machine.probe("claude")

    done = machine.acompose("engineer", "claude", env=PROFILED)

    assert imported(done) & {"pydantic", "rich"} == {"pydantic"}
