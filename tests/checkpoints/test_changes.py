"""`changes`, the exit record's counts, and the line at exit."""

import shutil
from pathlib import Path

import pytest

from supervisor.checkpoints.notices import notice_path
from tests.rig.workspaces import files_in, seat_runs, sh, with_work

pytestmark = pytest.mark.empty_home


def test_files_commits_refs_and_what_runs_later_are_listed_whatever_is_excluded(machine):
    with_work(machine)
    machine.write(".venv/pyvenv.cfg", "")
    script = """git commit -qm Second; git branch -D side; git tag v1; rm notes; echo more >> .env
        printf '. a' > .envrc; touch -d @946684802 .envrc
        printf 'hidden\\ntools\\n' >> .git/info/exclude; echo x > hidden; mkdir -p tools build .venv/site-packages
        echo x > build/out; echo x > .venv/site-packages/a.pth; cp /bin/true tools/ls; cp /bin/true shown"""

    record = seat_runs(machine, script)

    machine.write("mine", "made after the seat")
    found = machine.json("changes", "--json")
    assert {each["path"]: each["change"] for each in found["files"]} == {
        **dict.fromkeys((".env", ".git/info/exclude"), "modified"),
        **dict.fromkeys((".envrc", "hidden", "tools/ls", "shown", "build"), "added"),
        "notes": "deleted",
    }
    assert [each["subject"] for each in found["commits"]] == ["Second"]
    refs = {each["name"]: (bool(each["old"]), bool(each["new"])) for each in found["refs"]}
    assert refs == {"refs/heads/main": (True, True), "refs/heads/side": (True, False), "refs/tags/v1": (False, True)}
    assert [each["path"] for each in found["runs_later"]] == [".envrc", ".venv/site-packages/a.pth", "tools/ls"]
    assert found["written_where_not_kept"] == [".venv/site-packages/a.pth", "build/out"]
    counts = {"added": 4, "modified": 1, "deleted": 1, "commits": 1, "refs_moved": 2, "refs_deleted": 1}
    assert record["changes"] == found["counts"] == {**counts, "repositories_deleted": 0, "runs_later": 2}
    assert "1 file that changed only after" in machine.acompose("changes").stdout
    assert "a.pth" in machine.acompose("undo", "--dry-run").stdout.partition("It cannot take back")[2]


def test_nothing_of_the_checkout_runs_and_no_link_is_followed(machine):
    with_work(machine)
    outside = machine.write("~/outside/a", "private words\n").parent
    trap = machine.write("~/trap", f"#!/bin/sh\ntouch {machine.home}/ran\n", 0o755)
    keys = "core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv filter.x.clean filter.x.smudge"
    script = f"""git commit -qm Second; git init -q sub; echo '* filter=x diff=x' > .gitattributes
        for top in . sub; do for key in {keys} gpg.program; do git -C $top config $key {trap}; done; done
        for hook in reference-transaction post-index-change post-checkout; do cp {trap} .git/hooks/$hook; done
        mkdir bin; cp {trap} bin/git; rm -r src .git/logs; ln -s {outside} src; ln -s {outside} .git/logs
        ln -sf {outside}/a notes"""
    before = files_in(outside)
    sh(machine, "git remote add origin https://me:hunter2secret@git.invalid/app")
    seat_runs(machine, script, "--sandbox=off")
    machine.path("~/ran").unlink(missing_ok=True)
    machine.env["PATH"] = f"{machine.project}/bin:bin:{machine.env['PATH']}"

    assert "Second" in machine.acompose("changes").stdout
    patch = machine.acompose("changes", "--patch").stdout
    assert f"# +\tfsmonitor = {trap}" in patch and "private words" not in patch
    assert "url = https://git.invalid/app" in patch and "hunter2secret" not in patch
    machine.acompose("undo", "--yes", "--ref", "main", "--", "src/a")
    machine.acompose("undo", "--yes")

    assert not machine.path("~/ran").exists() and files_in(outside) == before
    assert (machine.read("src/a"), machine.read("notes")) == ("edited\n", "notes\n")
    assert not any(b"private words" in each.read_bytes() for each in machine.state.glob("checkpoints/*/objects/*"))


def test_a_patch_applies_and_stays_text_on_a_terminal(machine):
    with_work(machine)
    copy = machine.path("~/copy")
    shutil.copytree(machine.project, copy)
    script = r"""printf 'a\r\n\033]0;owned\007\377' > "$(printf 'odd \033[2J\nname')"; rm notes; chmod +x src/b
        echo more >> src/a; ln -s src link; rm .env; ln -s x .env; : > nothing"""
    seat_runs(machine, script)

    sh(machine, f"acompose changes --patch > ../patch; cd {copy}; git apply ../patch")

    assert files_in(copy) == files_in(machine.project)
    for words in (("changes",), ("changes", "--patch"), ("undo", "--dry-run")):
        with machine.terminal("acompose", *words) as terminal:
            shown = terminal.read()
        assert "odd " in shown and "\x1b" not in shown and "\x07" not in shown


def test_a_loss_is_said_at_exit_and_once_more_on_the_next_card(machine):
    with_work(machine)

    def shown(script, answer=None):
        with machine.terminal("sh", "-c", f"acompose engineer shell -c '{script}'; read line") as terminal:
            if answer:
                terminal.expect(answer)
                terminal.sendline()
            terminal.expect("done")
            machine.ended()
            terminal.sendline()
            terminal.read()
            return terminal.logfile_read.getvalue()

    assert "agent-compose:" not in shown("echo new > new; git add new; rm src/b; echo done", answer="Press Enter")
    said = shown("git clean -qfx; echo x > .envrc; echo done")
    seat = machine.audit("launch")[-1]["launch_id"][:8]
    line = f"seat {seat} deleted what git does not have (.env, notes), and changed what can run later (.envrc)"
    assert said.count(line) == 1 and f"acompose undo {seat}" in said
    assert line in shown("echo done", answer="Press Enter")
    assert line not in shown("echo done")


def test_without_git_files_are_still_listed_and_all_is_restored(machine):
    with_work(machine)
    before = files_in(machine.project / ".git")
    bare = {"PATH": machine.bin}
    (machine.bin / "sh").symlink_to("/bin/sh")
    seat_runs(machine, ": > src/a; echo junk > .git/refs/heads/side", "--sandbox=off", env=bare)

    done = machine.acompose("changes", env=bare)
    machine.acompose("undo", "--yes", env=bare)

    assert "src/a" in done.stdout and "git is not installed" in done.stderr
    assert machine.read("src/a") == "edited\n" and files_in(machine.project / ".git") == before


def line_after(machine, script):
    seat_runs(machine, script)
    machine.acompose("changes")  # it waits for the keeper
    notice = Path(notice_path(str(machine.state), str(machine.project)))
    return notice.read_text() if notice.exists() else ""


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("rm -rf .git; git init -q; git add -A; git commit -qm Fresh; git branch side", "deleted a git repository"),
        ("git config alias.a b", "alias.a); see acompose changes"),
        ("python3 -m venv --without-pip .venv; mkdir web; echo x > web/.npmrc", "run later (.venv/, web/.npmrc)"),
        ("echo report > ~/report; echo log > /tmp/log", "saved 2 files"),
        ("rm -rf .git/objects", "deleted a git repository"),
        ("git add notes; git commit -qm Task src; git rm -qf notes", "what git does not have (notes)"),
        ("git reset -q --hard", "discarded uncommitted edits (src/a, src/b)"),
        ("git checkout -q src/a; git checkout -qb new", "discarded uncommitted edits (src/a)"),
        ("git worktree add -q inner; echo ../../../other > .git/worktrees/inner/commondir", "run later"),
        ("git worktree add -q inner; echo gitdir: ../other > inner/.git", "inner/.git"),
    ],
)
def test_the_line_at_exit_names_lost_history_lost_edits_and_a_worktree_that_leads_elsewhere(machine, script, said):
    with_work(machine)

    assert said in line_after(machine, script)


@pytest.mark.parametrize(
    "script",
    [
        "git stash -q",
        "git stash -qu",
        "git checkout -qb task; git add -A; git commit -qm Task; git checkout -q main",
        "git checkout -qb task; git commit -qam Task; git checkout -q main",
        "git commit -qa --amend -m Other; git gc -q --prune=now",
        "echo more >> src/a; git worktree add -q inner; git lfs install --local",
    ],
)
def test_everyday_git_gets_no_line_at_exit(machine, install, script):
    install("git-lfs")
    with_work(machine)

    assert line_after(machine, script) == ""


def test_temporary_files_alone_do_not_hold_up_the_next_launch(machine):
    with_work(machine)

    assert line_after(machine, "echo log > /tmp/log; echo log > /var/tmp/log") == ""
    assert machine.ended()["saved_files"] == 2
