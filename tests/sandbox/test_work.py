"""A day's work with ordinary tools succeeds in a seat."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.rig.machine import eventually
from tests.rig.tmux import Tmux

everywhere = pytest.mark.parametrize(
    ("machine", "mode"),
    [("root", "auto"), ("ordinary", "auto"), ("root", "landlock"), ("ordinary", "landlock")],
    indirect=["machine"],
)
crosswise = pytest.mark.parametrize(
    ("machine", "mode"), [("ordinary", "auto"), ("root", "landlock")], indirect=["machine"]
)


@pytest.fixture
def seat(machine, mode):
    def run(script, *flags, **options):
        done = machine.acompose("--sandbox", mode, *flags, "engineer", "shell", "-ec", script, **options)
        assert machine.audit("launch")[-1]["sandbox"]["backend"] == {"auto": "bubblewrap"}.get(mode, mode)
        return done.stdout

    return run


def shell(machine, script, **options):
    return machine.run("sh", "-ec", script, **options).stdout


def commit(name):
    return f"echo {name} > {name}; git add {name}; git commit -qm {name}"


@everywhere
def test_git_in_a_checkout_a_linked_worktree_and_a_submodule(machine, seat):
    shell(machine, f"git init -q ../library; cd ../library; {commit('library')}")
    add_library = "git -c protocol.file.allow=always submodule -q add ../library lib; git commit -qm lib"
    shell(machine, f"{commit('first')}; {add_library}; git worktree add -q -b linked ../linked")

    for place, name in ((".", "a"), ("../linked", "b"), ("lib", "c")):
        script = f"""base=$(git branch --show-current); git switch -qc topic-{name}; {commit(f"{name}1")}
            git switch -q $base; {commit(f"{name}2")}; git switch -q topic-{name}; git rebase -q $base"""
        seat(script, cwd=machine.path(place))

        assert shell(machine, "git log -2 --format=%s", cwd=machine.path(place)).split() == [f"{name}1", f"{name}2"]
    seat(f"cd lib; {commit('inner')}; cd ..; git commit -qam outer; git submodule -q update")
    assert shell(machine, "git status --porcelain") == ""


@everywhere
def test_git_outside_is_undisturbed_while_a_seat_runs_and_afterwards(machine, mode):
    shell(machine, f"{commit('first')}; touch untracked")
    status = "git status --porcelain --ignored"
    before = shell(machine, status), set(os.listdir(machine.path(".git")))

    with machine.terminal(
        "acompose", "--no-pause", "--sandbox", mode, "engineer", "shell", "-c", "echo UP; cat"
    ) as tty:
        tty.expect("UP")
        assert shell(machine, status) == before[0]
        shell(machine, f"git clone -q . ../copy; git worktree add -q ../linked; cd ../linked; {commit('linked')}")
        shell(machine, f"git switch -qc topic; {commit('topic')}; git rebase -q linked; git fsck; git config a.b c")
        shell(machine, "git worktree remove ../linked; git -c protocol.file.allow=always submodule -q add ../copy lib")
        shell(machine, "git commit -qm lib; git -C lib status")
        tty.sendeof()
        tty.wait()
    machine.ended()

    assert shell(machine, status) == before[0]
    assert not {"commondir", "config.worktree"} & set(os.listdir(machine.path(".git"))) - before[1]


@crosswise
def test_a_compiler_and_a_tool_that_keeps_a_lock(machine, seat, install):
    install("gcc")
    machine.write("main.c", 'int puts(const char *); int main() { puts("from gcc"); }')

    said = seat('touch "$XDG_RUNTIME_DIR/lock"; mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/a"; gcc main.c; ./a.out')

    assert said == "from gcc\n"
    assert not machine.path("~/.cache").exists()


WAITER = """import os, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
awaited = {signal.SIGWINCH, signal.SIGCONT}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("UP")
while True:
    print(signal.sigwait(awaited).name, *os.get_terminal_size())
"""


@everywhere
def test_interrupt_suspend_and_resize(machine, mode):
    # No shell loop: one that is suspended in the middle of a vfork never stops.
    machine.write("wait.py", WAITER)
    machine.write("loop", f"exec {sys.executable} -IS wait.py")

    with machine.terminal("/bin/bash", "--norc", "-i", env={"PS1": "ready> "}) as tty:
        tty.sendline(f"acompose --no-pause --sandbox {mode} engineer shell loop")
        tty.expect("UP")
        tty.setwinsize(31, 97)
        tty.expect("SIGWINCH 97 31")
        tty.sendcontrol("z")
        tty.expect("Stopped")
        tty.sendline("fg")
        tty.expect("SIGCONT")
        tty.sendintr()
        tty.expect("ready> ")
        tty.sendline("echo status $?")
        tty.expect("status 130")

    assert machine.ended()


@everywhere
def test_a_commit_signed_with_gpg(machine, seat, install):
    install("gpg", "gpgconf")
    # The agent's socket would be too long beneath pytest's directory.
    machine.env["GNUPGHOME"] = str(keys := machine.root / "g")
    keys.mkdir(0o700)
    try:
        shell(machine, "gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.com>' ed25519")
        shell(machine, "gpgconf --kill all; git config commit.gpgsign true")

        seat(f"! {{ {commit('refused')}; }}")
        seat(f"{commit('signed')}; gpgconf --kill all", "--allow", "gpg")

        assert shell(machine, "git log '--format=%G? %s'") == "G signed\n"
    finally:
        shell(machine, "gpgconf --kill all")


@pytest.fixture
def forge(machine):
    """An sshd on loopback that takes the machine's key, and a repository behind it."""
    sshd = shutil.which("sshd", path="/usr/sbin") or pytest.skip("sshd is not installed; .ci/run installs it")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    keygen = "ssh-keygen -q -t ed25519 -N '' -f"
    shell(machine, f"{keygen} ~/.ssh/id; {keygen} ~/host; git init -q --bare ~/remote.git")
    machine.write("~/.ssh/known_hosts", f"[127.0.0.1]:{port} {machine.read('~/host.pub')}")
    # ssh finds the home in the password file, which for root names the real one.
    files = f"-F /dev/null -oUserKnownHostsFile={machine.home}/.ssh/known_hosts -i {machine.home}/.ssh/id"
    machine.env["GIT_SSH_COMMAND"] = f"ssh {files} -oBatchMode=yes -oIdentitiesOnly=yes"
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": machine.path("~/host"),
        "AuthorizedKeysFile": machine.path("~/.ssh/id.pub"),
        "SetEnv": f"HOME={machine.home}",
        "PidFile": "none",
        **dict.fromkeys(("StrictModes", "PermitUserRC", "PasswordAuthentication"), "no"),
    }
    config = machine.write("~/sshd_config", "".join(f"{key} {value}\n" for key, value in settings.items()))
    command = [sshd, "-De", "-f", config]
    if machine.run("id", "-u").stdout == "0\n":  # root's sshd wants a directory that only its service makes
        command = [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--tmpfs",
            "/run",
            "--dir",
            "/run/sshd",
            "--die-with-parent",
            *command,
        ]
    with open(log := machine.root / "sshd.log", "w") as errors:
        server = subprocess.Popen(machine.command(command), env=machine.environment(), stderr=errors, process_group=0)
    try:
        eventually(lambda: "listening" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield f"ssh://127.0.0.1:{port}{machine.home}/remote.git"
    finally:
        os.killpg(server.pid, 15)
        server.wait()


@everywhere
def test_a_commit_signed_with_ssh_is_pushed_and_tracked(machine, seat, forge):
    signers = machine.write("~/signers", f"test@example.com {machine.read('~/.ssh/id.pub')}")
    settings = {"gpg.format": "ssh", "user.signingkey": "~/.ssh/id", "gpg.ssh.allowedSignersFile": signers}
    shell(machine, "; ".join(f"git config --global {key} '{value}'" for key, value in settings.items()))
    shell(machine, f"{commit('first')}; git config commit.gpgsign true; git remote add origin {forge}")

    seat("! git push -q origin main")
    seat(f"git switch -qc topic; {commit('signed')}; git push -qu origin topic", "--allow", "ssh")
    machine.ended()

    assert shell(machine, "git -C ~/remote.git log -1 '--format=%G? %s' topic") == "G signed\n"
    assert shell(machine, "git rev-parse --abbrev-ref @{upstream}") == "origin/topic\n"


def test_a_seat_that_is_launched_in_tmux_gets_a_server_of_its_own(machine, install):
    install("tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        users = Tmux(machine, Path(directory))
        users.enter()
        script = "tmux new -d -n dev cat; tmux list-windows -a -F '#{window_name}'; tmux kill-server"
        try:
            assert machine.acompose("engineer", "shell", "-c", script).stdout == "dev\n"
            assert users.windows() == ["first"]
        finally:
            users.end()
