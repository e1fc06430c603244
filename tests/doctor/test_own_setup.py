"""`doctor --verify` tries the user's git identity and servers in real seats."""

import shlex

from tests.rig.lived_in import WORK_EMAIL


def tried(machine, *flags, **options):
    """The harnesses here are only names on PATH, so their own trial fails; this check never runs them."""
    report = machine.json("doctor", "--verify", "--json", *flags, status=1, **options)
    return [(each["status"], each["detail"]) for each in report["findings"] if each["check"] == "your set-up"]


def after(machine, script, name="s", **more):
    """A server that answers only if `script` succeeds."""
    marker = machine.marker(name)
    server = shlex.join([marker["command"], marker["args"][0]])
    return {"command": "sh", "args": ["-c", f'{script} && exec {server} "$TMPDIR/{name}"'], **more}


def test_a_working_set_up_passes_in_each_harnesss_seat(machine):
    names = ("claude", "codex", "goose", "opencode")
    for name in names:
        machine.probe(name)
    machine.inventory(cached=after(machine, 'mkdir -p "$(printenv npm_config_cache || echo ~/.npm)/x"'))

    found = tried(machine)

    assert [status for status, _ in found] == ["ok"] * 5, found
    assert ("ok", "these servers answered: cached") in found


def test_npx_and_uvx_servers_answer_in_their_sandboxes(machine, package_servers):
    machine.probe("codex")

    assert ("ok", "these servers answered: everything, time") in tried(machine)


def test_another_git_identity_in_the_seat_fails(machine):
    machine.probe("claude")
    machine.inventory()
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"hide": ["~/dotfiles/git/work"]}}})

    [(status, detail)] = tried(machine, cwd=machine.path("~/work/billing"))

    assert status == "fail"
    assert detail.endswith(f"but outside as Test <{WORK_EMAIL}>")


def test_each_server_that_does_not_answer_is_told_apart(machine, model):
    machine.probe("claude")
    machine.inventory(
        shut_in=after(machine, "grep -q . ~/.ssh/id_ed25519", **{"x-aos": {"roles": ["writer"]}}),
        broken=after(machine, 'echo "Error: bad key $KEY" >&2 && false', env={"KEY": "hunter2"}),
        missing={"command": "no-such-server"},
        remote={"url": f"{model.url}/mcp"},
    )

    problems = {detail.split()[1]: (status, detail) for status, detail in tried(machine) if status != "ok"}

    assert {
        name: (status, detail.rpartition(" (")[2]) for name, (status, detail) in problems.items() if name != "remote"
    } == {
        "shut_in": ("fail", "it answers outside the sandbox)"),
        "broken": ("fail", "also outside the sandbox)"),
        "missing": ("fail", "also outside the sandbox)"),
    }
    assert problems["remote"][0] == "warn" and problems["shut_in"][1].startswith("writer: ")
    assert "Error: bad key ***" in problems["broken"][1] and "No such file" in problems["missing"][1]


def test_outside_a_repository_it_says_that_nothing_was_tried(machine):
    machine.probe("claude")
    machine.inventory(s=machine.marker("s"))

    assert [status for status, _ in tried(machine, cwd=machine.home)] == ["warn"]
    assert not machine.started()


def test_servers_that_live_in_other_checkouts_answer_and_their_data_stays_absent(machine):
    machine.probe("claude")
    marker = machine.marker("s")
    serve = shlex.join([marker["command"], marker["args"][0], "/tmp/started"])
    for name in ("by-argument", "by-cwd", "by-option"):
        machine.write(f"~/code/{name}/package.json", {})
        machine.write(f"~/code/{name}/lib/part", serve)
        script = 'test ! -e ~/Documents/diary && cd "$(dirname "$0")/.." && touch built && exec sh lib/part'
        machine.write(f"~/code/{name}/src/start.sh", script)
        machine.run("git", "init", "-q", cwd=machine.path(f"~/code/{name}"))
    data, code = machine.write("~/Documents/diary", "").parent, machine.path("~/code")
    machine.inventory(
        a={"command": "sh", "args": ["-e", f"{code}/by-argument/src/start.sh", "--directory", str(data)]},
        b={"command": "sh", "args": ["-c", "sh src/start.sh"], "cwd": f"{code}/by-cwd"},
        c={"command": "env", "args": ["-C", f"{code}/by-option", "sh", "src/start.sh"]},
    )

    assert ("ok", "these servers answered: a, b, c") in (found := tried(machine)), found
    assert not list(code.glob("*/built"))
