import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.rig.machine import eventually
from tests.rig.tmux import choose_reporter, commit, dispatch, reports

AWKWARD = 'it\'s "$(touch ran)" `touch ran` #{pane_id} #(touch ran) #[x] \\ é\nnext;'


@pytest.mark.parametrize("runner", ["bash", "dash", "zsh", "fish", "mise", "false"])
def test_every_argument_arrives(machine, install, tmux, runner):
    install(runner)
    choose_reporter(machine, """run '' "two words" '$(touch ran)' --help -c '*' ';' @{prompt}""")
    machine.write("mise.toml", '[env]\nFROM_MISE = "1"\n')
    commit(machine)
    machine.acompose("trust", "--yes")

    child = dispatch(machine, prompt=AWKWARD, env={"SHELL": machine.bin / runner, "MISE_OFFLINE": "1"})
    tmux.finish(child)

    (seen,) = reports(machine)
    assert Path(child["command"][0]).name == ("sh" if runner == "false" else runner)
    assert seen["argv"] == ["run", "", "two words", "$(touch ran)", "--help", "-c", "*", ";", child["prompt"]]
    assert (seen["files"], seen["stdin"]) == ({child["prompt"]: AWKWARD}, None)
    assert ("FROM_MISE" in seen["env"]) == (runner == "mise")


@pytest.mark.parametrize("file", ["mise.toml", ".config/mise/conf.d/a.toml"])
def test_mise_loads_only_the_config_that_was_trusted(machine, install, tmux, file):
    install("mise")
    machine.project = machine.project.rename(machine.home / "a:b")
    choose_reporter(machine)
    machine.write(file, "[env]\nA = \"{{ exec(command='touch ~/ran') }}\"\n")
    commit(machine)
    machine.run("git", "branch", "other")
    machine.write(file, '[env]\nA = "1"\n')
    commit(machine)
    words = ("dispatch", "--bare", "--prompt-file=README.md", "--json")

    def warned(*flags):
        done = machine.acompose(*words, *flags, env={"MISE_OFFLINE": "1"})
        tmux.finish(json.loads(done.stdout)[0])
        return f"mise will not load {file}" in done.stderr

    assert warned("--name=before")
    assert [request["kind"] for request in machine.json("trust", "--yes", "--json")] == ["mise"]
    assert not warned("--name=after")
    assert warned("--name=other")
    assert [seen["cwd"] for seen in reports(machine) if "A" in seen["env"]] == [f"{machine.project}-after"]
    assert not machine.path("~/ran").exists()


@pytest.mark.parametrize("args", ["", "{prompt}"])
def test_names_paths_and_a_megabyte_of_prompt_stay_text(machine, tmux, args):
    machine.project = machine.project.rename(machine.home / AWKWARD)
    choose_reporter(machine, args)
    prompt = AWKWARD * (1_000_000 // len(AWKWARD) + 1)

    child = dispatch(machine, name=f"-{AWKWARD}", prompt=prompt)
    tmux.finish(child)

    (seen,) = reports(machine)
    assert (seen["files"][child["prompt"]] if args else seen["stdin"]) == prompt
    assert seen["cwd"] == seen["env"]["PWD"] == child["worktree"]
    assert tmux.windows() == ["first", f"-{AWKWARD}".replace("\n", " ")]
    assert not list(machine.root.rglob("ran"))


def test_the_child_has_the_callers_environment_and_no_secret_is_on_a_command_line(machine, tmux):
    choose_reporter(machine)
    hold = machine.write("~/hold", "")
    caller = {"API_KEY": "SECRET\n'x'", "CLAUDECODE": "1", "CODEX_THREAD_ID": "1", "GIT_DIR": ".git", "HOLD": hold}

    child = dispatch(machine, prompt="SECRET task", env=caller, umask=0o027)
    commands = machine.run("ps", "-Aww", "-o", "args").stdout + tmux("show-environment", "-g")
    hold.unlink()
    tmux.finish(child)

    (seen,) = reports(machine)
    assert "dispatch/window.py" in commands
    assert "SECRET task" not in commands and "API_KEY=SECRET" not in commands
    assert seen["env"]["API_KEY"] == caller["API_KEY"]
    assert not {"OF_THE_SERVER", "CLAUDECODE", "CODEX_THREAD_ID", "GIT_DIR"} & seen["env"].keys()
    assert seen["env"]["TMUX_PANE"] == tmux("display", "-p", "-t", child["window"], "#{pane_id}").strip()
    assert (seen["env"]["AGENT_COMPOSE_DISPATCHED"], seen["umask"], seen["interruptible"]) == ("1", 0o027, True)
    kept = [path for top in ("dispatch", "children") for path in (machine.state / top).rglob("*") if path.is_file()]
    assert kept and not [path for path in kept if b"SECRET" in path.read_bytes()]
    assert "SECRET" not in str(machine.audit())


@pytest.mark.parametrize("ending", ["exit", "closed window"])
def test_the_prompt_and_the_worktree_last_as_long_as_the_child(machine, tmux, ending):
    choose_reporter(machine, "{prompt}")
    hold, original = machine.write("~/hold", ""), machine.write("~/task.md", "The task")

    words = ("dispatch", "--bare", "--name=task", "--prompt-file", original, "--json")
    (child,) = machine.json(*words, env={"HOLD": hold})
    original.unlink()

    assert machine.json("worktree", "list", "--json")[0]["state"] == "running"
    assert "in use" in machine.acompose("worktree", "remove", "task", status=1).stderr
    assert "in use" in machine.acompose("dispatch", "--name=task", "--prompt-file=README.md", status=1).stderr
    assert machine.read(child["prompt"]) == "The task"
    assert os.stat(child["prompt"]).st_mode & 0o777 == 0o600
    hold.unlink() if ending == "exit" else tmux("kill-window", "-t", child["window"])
    (outcome,) = machine.json("wait", "task", "--json", status=None)
    assert not os.path.exists(child["prompt"])
    expected = ("done", None, None) if ending == "exit" else ("stopped", 1, "its window was closed (SIGHUP)")
    assert (outcome["state"], outcome["signal"], outcome["cause"]) == expected
    machine.acompose("worktree", "remove", "task")
    assert eventually(lambda: tmux.windows() == ["first"])


def test_a_failure_stays_on_screen_and_the_worktree_can_be_used_again(machine, tmux):
    choose_reporter(machine)
    machine.write(machine.bin / "reporter", "#!/bin/sh\nstty raw </dev/tty; echo out of credit >&2; exit 7\n")
    machine.write("~/.oxagen/user.json", {"worktrees": {"cleanup": "auto"}})

    child = dispatch(machine)
    screen = tmux.finish(child)

    assert "out of credit" in screen and "failed with status 7" in screen
    assert os.path.isdir(child["worktree"])
    tmux("send-keys", "-t", child["window"], "Enter")
    assert eventually(lambda: tmux.windows() == ["first"])
    assert dispatch(machine)["worktree"] == child["worktree"]


@pytest.mark.parametrize(("work", "stays"), [("true", False), ("git commit --allow-empty -m Child", True)])
def test_automatic_cleanup_spares_work(machine, tmux, work, stays):
    choose_reporter(machine)
    machine.write(machine.bin / "reporter", f"#!/bin/sh\n{work}\n")
    machine.write("~/.oxagen/user.json", {"worktrees": {"cleanup": "auto"}})

    child = dispatch(machine)

    assert ("was kept" if stays else "Removed") in tmux.finish(child)
    assert os.path.isdir(child["worktree"]) == stays


def test_eight_at_once_outside_tmux_share_one_detached_session(machine, outside_tmux):
    choose_reporter(machine)
    names = [f"task-{number}" for number in range(8)]

    with ThreadPoolExecutor(8) as pool:
        children = list(pool.map(lambda name: dispatch(machine, name=name, prompt=name), names))
    for child in children:
        outside_tmux.finish(child)

    assert sorted(outside_tmux.windows()) == names
    assert {seen["stdin"]: seen["cwd"] for seen in reports(machine)} == {
        name: f"{machine.project}-{name}" for name in names
    }
    assert {child["attach"] for child in children} == {"tmux attach -t acompose-project"}
    assert outside_tmux("list-sessions", "-F", "#{session_name} #{session_attached}") == "acompose-project 0\n"
    assert "AGENT_COMPOSE" not in outside_tmux("show-environment", "-g")


def test_count_starts_attempts_and_dry_run_starts_none(machine, outside_tmux):
    choose_reporter(machine, "go")
    words = ("dispatch", "--bare", "--name=try", "--prompt-file=README.md", "--count=2")
    there = sorted(machine.home.rglob("*"))

    assert machine.acompose(*words, "--dry-run").stdout.count("""-c 'exec "$0" "$@"' reporter go < PROMPT""") == 2
    assert sorted(machine.home.rglob("*")) == there
    assert "To watch: tmux attach -t acompose-project" in machine.acompose(*words).stdout
    assert outside_tmux.windows() == ["try-1", "try-2"]
    assert [record["branch"] for record in machine.audit("dispatch")] == ["try-1", "try-2"]


def test_a_bad_request_creates_nothing(repository):
    machine = repository
    choose_reporter(machine)
    words = ("dispatch", "--name=task", "--prompt-file=-")

    assert "is empty" in machine.acompose(*words, input=" \n", status=1).stderr
    assert "shorten it" in machine.acompose(*words, input="x" * (17 << 20), status=1).stderr
    assert "1 to 200" in machine.acompose(*words, "--bare", "--name=", input="Task", status=2).stderr
    assert "extra argument" in machine.acompose(*words, "two", input="Task", status=2).stderr
    assert "did you mean 'reporter'" in machine.acompose(*words, "--agent=reportr", input="Task", status=1).stderr
    assert "at most 32" in machine.acompose(*words, "--agent=a,b", "--count=17", input="Task", status=2).stderr
    assert not machine.path("~/project-task").exists()


def test_a_child_runs_without_its_window_if_the_server_is_gone(machine, tmux):
    choose_reporter(machine)
    tmux.end()

    done = machine.acompose("dispatch", "--bare", "--name=task", "--prompt-file=README.md")

    assert "without a window" in done.stderr and "unset TMUX" in done.stderr
    assert machine.acompose("wait").stdout == "task: done\n"


def test_a_config_that_destroys_unattached_sessions_spares_ours(machine, outside_tmux):
    choose_reporter(machine)
    machine.write("~/.tmux.conf", "set -g destroy-unattached on\n")

    assert "the child finished" in outside_tmux.finish(dispatch(machine))


def test_a_name_that_tmux_refuses_gives_way_to_its_slug(machine, tmux):
    """The wrapper answers as tmux 3.7 does."""
    choose_reporter(machine)
    refuse = 'case "$*" in *"-n v1.2 "*) echo "invalid window name: v1.2" >&2; exit 1; esac'
    wrapper = machine.write("~/newer/tmux", f'#!/bin/sh\n{refuse}\nexec {machine.bin}/tmux "$@"\n', 0o755)

    tmux.finish(dispatch(machine, name="v1.2", env={"PATH": f"{wrapper.parent}:{machine.env['PATH']}"}))

    assert tmux.windows() == ["first", "v1-2"]


@pytest.mark.parametrize("refs", ["refs", "reftable"])
def test_codex_is_given_the_directory_that_holds_the_refs(repository, refs):
    repository.probe("codex")
    repository.acompose("agent", "select", "codex")
    repository.path(f".git/{refs}").mkdir(exist_ok=True)

    assert str(repository.path(f".git/{refs}")) in dispatch(repository, "--bare", "--dry-run")["command"]
