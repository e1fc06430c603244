"""What a newcomer's first mistakes and questions get."""

import pytest

from supervisor.base.verbs import VERB_NAMES


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("claude", "acompose ROLE claude, where ROLE is one of engineer, reviewer"),
        ("reviewer", "follow reviewer with one of claude, codex"),
        ("reviewer --allow ssh claude", "our flags come first"),
        ("why .", "add --role ROLE"),
    ],
)
def test_half_a_command_is_told_the_rest(machine, argv, message):
    (line,) = machine.acompose(*argv.split(), status=2).stderr.splitlines()

    assert message in line


def test_help_starts_with_what_a_new_user_needs_and_lists_every_verb(machine):
    listing = machine.acompose("--help").stdout.partition("Set up:")[2]
    listed = [line.split()[0] for line in listing.splitlines() if line.startswith("  ") and line[2] != " "]

    assert listed[0] == "init"
    assert sorted(listed) == sorted(VERB_NAMES)


def test_a_role_is_not_shown_the_boundary_that_it_owns_as_a_limit(machine):
    assert "change-code" not in machine.acompose("role", "show", "engineer").stdout
    assert "change-code (in part)" in machine.acompose("role", "show", "researcher").stdout


def test_whoami_says_what_the_sandbox_opens(machine):
    shown = machine.acompose("--allow", "ssh", "engineer", "shell", "-c", "acompose whoami").stdout
    rows = dict(line.split(None, 1) for line in shown.splitlines())

    assert (rows["granted"], rows["network"]) == ("ssh", "open")
    assert str(machine.project) in rows["writable"]


def test_a_table_has_no_trailing_spaces(machine):
    lines = machine.acompose("role", "list").stdout.splitlines()

    assert len(lines) > 1
    assert lines == [line.rstrip() for line in lines]


def test_a_piped_table_lines_up_wide_characters(machine):
    machine.acompose("serve", "user", "add", "ada")
    for label in ("夜間", "four"):
        machine.acompose("serve", "token", "add", "ada", "--label", label)

    header, *rows = machine.acompose("serve", "token", "list").stdout.replace("夜間", "wide").splitlines()

    assert [row.index(row.split()[4]) for row in rows] == [header.index("CREATED")] * 2


def test_a_table_is_folded_to_fit_a_terminal(machine):
    machine.acompose("role", "new", "talker", "--purpose", "Talk. " * 40)

    with machine.terminal("acompose", "role", "list", env={"TERM": "dumb"}) as terminal:
        shown = terminal.read()

    assert shown.count("Talk.") == 40
    assert max(map(len, shown.splitlines())) <= 120


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("--no-p", ["--no-pause"]),
        ("--h", ["--help"]),
        ("--sandbox l", ["landlock"]),
        ("--allow ss", ["ssh"]),
        ("--no-pause w", ["writer"]),
        ("--allow ssh engineer c", ["claude", "codex"]),
    ],
)
def test_a_launch_is_completed_through_its_flags(machine, typed, offered):
    line = f"acompose {typed}"
    asked = {"_ACOMPOSE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": line.count(" ")}

    assert machine.acompose(env=asked).stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize("verb", ["role list", "version"])
def test_a_full_disk_behind_stdout_is_one_line(machine, verb):
    (line,) = machine.run("sh", "-c", f"acompose {verb} >/dev/full", status=1).stderr.splitlines()

    assert "No space left" in line


@pytest.mark.parametrize(
    "verb", ["doctor", "init --yes", "mcp", "mcp tag notes writer", "role new x", "gc", "config prompt --role writer"]
)
def test_a_verb_that_the_sandbox_defeats_says_to_run_it_outside(machine, verb):
    machine.inventory(notes=machine.marker("notes"))

    (line,) = machine.acompose("engineer", "shell", "-c", f"acompose {verb}", status=1).stderr.splitlines()

    assert "run this outside" in line


@pytest.mark.parametrize("redirection", ["<&-", "<nested.json"])
def test_subagent_rows_that_cannot_be_read_are_a_usage_error(machine, redirection):
    machine.write("nested.json", "[" * 100_000)
    script = f"acompose statusline --subagent {redirection}"

    assert "on stdin" in machine.acompose("engineer", "shell", "-c", script, status=2).stderr
