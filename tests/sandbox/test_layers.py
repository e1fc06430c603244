"""A repository's layer holds what its seats wrote, whatever they write and however they end."""

import marshal
import os
import random
import shlex
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from supervisor.base.locks import Lock
from supervisor.sandbox import layers
from tests.rig.machine import eventually
from tests.sandbox.test_private_home import seat


@contextmanager
def running(machine, script, *flags, role="engineer", **options):
    """A seat that has run `script`, and runs each further line that it is sent."""
    argv = ["acompose", *flags, role, "shell", "-c", f"{script}; echo UP; exec sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    options = {"cwd": machine.project, "env": machine.environment(), "text": True, **pipes, **options}
    with subprocess.Popen(machine.command(argv), **options) as process:
        assert process.stdout.readline() == "UP\n"
        yield process


def launch_id(machine, process):
    return next(each["launch_id"] for each in machine.audit("launch") if each["pid"] == process.pid)


def layer_of(machine):
    (layer,) = machine.state.glob("layers/project-" + "?" * 10)
    return layer


def kill_keeper(machine, process):
    """Its standby too, or that would take over."""

    def keeper_and_standby():
        seats = [each for each in machine.json("ps", "--json") if each["pid"] == process.pid and each["keeper_pid"]]
        keeper = seats and psutil.Process(seats[0]["keeper_pid"])
        return keeper and keeper.children() and [keeper, *keeper.children()]

    found = eventually(keeper_and_standby)
    for each in (*found, *found):
        each.send_signal(signal.SIGSTOP)
    for each in found:
        each.kill()
    eventually(lambda: not any(layers.start_of(each.pid) for each in found))


@pytest.mark.parametrize("has_restarted", [False, True])
def test_work_in_a_worktree_under_a_hidden_name_is_saved_though_the_keeper_was_killed(machine, has_restarted):
    machine.run("git", "commit", "-q", "--allow-empty", "-m", "First")
    tree = "~/.local/share/tool/worktree/y"
    seat(machine, f"git worktree add -q --no-checkout {tree}; echo old > {tree}/earlier")
    machine.ended()

    with running(machine, f"trap '' HUP; echo new > {tree}/draft") as process:
        kill_keeper(machine, process)
    if has_restarted:
        (writes,) = layer_of(machine).glob(f"seats/*/{layers.WRITES}")
        writes.write_bytes(marshal.dumps(marshal.loads(writes.read_bytes()) | {"boot": b"earlier"}))
    machine.acompose("gc", "--drop-layer")

    (saved,) = machine.json("audit", "show", launch_id(machine, process), "--json")["saved"]
    texts = {os.path.basename(path): machine.read(path) for path in saved["files"] if not path.endswith(".git")}
    assert texts == {"earlier": "old\n", "draft": "new\n"}


def random_script(rng, tops):
    def path():
        return "/".join([rng.choice(tops), *rng.choices("abc", k=rng.randint(1, 3))])

    def step(number):
        one, other = path(), path()
        return rng.choice(
            [
                *[f"mkdir -p $(dirname {one}); echo {number} >>{one}"] * 4,
                f"mkdir -p {one}",
                f"rm -rf {one}",
                f"rm -rf {one}; mkdir {one}; echo {number} >{one}/{rng.choice('abc')}",
                f"mv -T {one} {other}",
                f"mv -T {one} {other}",
                f"ln -sT nowhere {one}",
                f"test -f {one} && chmod {rng.choice(['600', '755'])} {one}",
                f"test -d {one} && chmod {rng.choice(['700', '750'])} {one}",
            ]
        )

    return "; ".join(map(step, range(60)))


def test_each_seat_sees_the_home_as_the_last_one_left_it(machine):
    tops = [".tool", "notes", ".cache/uv/new", ".config/new"]
    machine.write("~/.cache/uv/users", "warm")
    listing = f"find {' '.join(tops)} -mindepth 1 -printf '%p %y %m %l\\n' | sort; grep -r . {' '.join(tops)} | sort"
    rng, left, states = random.Random(14), "", set()

    for _ in range(8):
        said = seat(machine, f"cd; exec 2>&-; {listing}; echo ===; {random_script(rng, tops)}; {listing}")
        found, _, now = said.partition("===\n")
        assert found == left
        states.add(left := now)

    assert len(states) == 8


def test_awkward_trees_are_merged_and_can_be_removed(machine):
    machine.write("~/go/pkg/mod/users", "warm")
    machine.write("~/.cache/uv/wheels/users", "warm")
    descend = "import os\nfor _ in range(1500): os.makedirs('d', exist_ok=True); os.chdir('d')\n"

    def deep(code):
        program = shlex.quote(descend + code)
        return f"for at in ~/.deep ~/deep /tmp; do mkdir -p $at; cd $at; python3 -c {program}; done"

    seat(
        machine,
        "cd; mkdir -p go/pkg/mod/m@1/sub .shut/in; echo go >go/pkg/mod/m@1/sub/f; chmod -R a-w go/pkg/mod/m@1; "
        "echo shut >.shut/in/f; chmod 0 .shut/in .shut; mkfifo .fifo; "
        "rm -r .cache/uv/wheels; mkdir .cache/uv/wheels; echo again >.cache/uv/wheels/new; "
        + deep("open('first', 'w').write('1')"),
    )
    seat(machine, deep("open('second', 'w').write('2')") + "; chmod 0 ~ /tmp")

    show = "cat ~/go/pkg/mod/m@1/sub/f ~/.cache/uv/wheels/new; chmod 700 ~/.shut ~/.shut/in; cat ~/.shut/in/f; "
    seen = seat(machine, show + deep("print(*sorted(os.listdir()))"))
    assert seen.splitlines() == ["go", "again", "shut", "first second", "first second", ""]
    machine.ended()
    assert machine.json("gc", "--json", "--budget", "0")["total_bytes"] == 0
    assert [*layer_of(machine).glob("*/*-*"), *machine.state.glob("seats/*")] == []


def test_two_installs_of_one_thing_do_not_mix_and_a_running_seat_keeps_its_version(machine):
    def install(tool, version):
        return f"mkdir -p ~/.tools/{tool}; cd ~/.tools/{tool}; echo {version} | tee package.json >only-in-{version}"

    seat(machine, install("used", 1))
    with running(machine, f"{install('same', 2)}; {install('mine', 2)}; cd ~/.tools/used") as early:
        seat(machine, f"rm -r ~/.tools/used; {install('used', 3)}; {install('same', 3)}; {install('theirs', 3)}")
        machine.ended()
        assert early.communicate("cat only-in-1 package.json")[0] == "1\n1\n"

    seen = seat(machine, "cd ~/.tools; ls */only*").split()
    assert seen == ["mine/only-in-2", "same/only-in-2", "theirs/only-in-3", "used/only-in-3"]
    machine.ended()
    eventually(lambda: not list(layer_of(machine).glob("discarded/*")))


def test_a_merge_changes_nothing_in_the_lower_directories_of_a_running_seat(machine):
    seat(machine, "mkdir -m 750 ~/.tool; echo 1 >~/.tool/changed; echo 1 >~/.tool/removed; ln -s changed ~/.tool/link")
    show = "cd ~/.tool; stat -c %a .; grep . *"

    with running(machine, "true") as early:
        seat(machine, "cd ~/.tool; echo 2 >changed; rm removed; echo 2 >added")
        assert seat(machine, show).split() == ["750", "added:2", "changed:2", "link:2"]
        assert early.communicate(show)[0].split() == ["750", "changed:1", "link:1", "removed:1"]


def test_eight_seats_at_once_some_killed_leave_the_layer_usable(machine):
    machine.write("~/.cache/uv/shared/users", "warm")
    many = 3000
    with ExitStack() as stack:
        fetch = "trap '' HUP; cd ~/.cache/uv/shared; echo {0} >own-{0}; echo {0} >same"
        seats = [stack.enter_context(running(machine, fetch.format(number))) for number in range(8)]

        # One seat outlives its keeper, and goes on writing after the others' merges.
        for process in seats[:2]:
            kill_keeper(machine, process)
        seats[1].kill()
        # One keeper is killed in the middle of its merge.
        (row,) = [each for each in machine.json("ps", "--json") if each["pid"] == seats[2].pid]
        keeper = psutil.Process(row["keeper_pid"])
        upper = layer_of(machine) / "seats" / launch_id(machine, seats[2])
        seats[2].stdin.write(f"seq -f many-%g {many} | xargs touch; exit\n")
        seats[2].stdin.flush()
        while not any(layer_of(machine).glob(f"next-[0-9]*{machine.home}/.cache/uv/shared/many-*")):
            assert keeper.is_running()
        keeper.kill()
        assert list(upper.glob("*/shared/many-*")), "the merge ended before the kill"
        for process in seats[3:5]:
            process.kill()
        for process in seats[5:]:
            process.stdin.close()
        for process in seats[3:]:
            machine.ended(launch_id(machine, process))
        machine.acompose("gc", "--budget", "0")
        seats[0].communicate("echo late >own-late")

    seen = seat(machine, "cd ~/.cache/uv/shared; cat own-* users; echo; ls | grep -c many; wc -l <same")
    assert seen.split() == [*"01234567", "late", "warm", str(many), "1"]
    machine.ended()
    assert list(layer_of(machine).glob("seats/*")) == []


def test_a_launch_does_not_wait_for_ever_behind_a_merge(machine):
    seat(machine, "echo first >~/.first")
    machine.ended()
    with Lock(layer_of(machine) / "seats", is_directory=True):
        seat(machine, "echo second >~/.second")

        assert seat(machine, "cat ~/.first", timeout=50) == "first\n"

    assert seat(machine, "cat ~/.second") == "second\n"


def test_nothing_in_the_layer_is_in_the_way_of_a_later_mount(machine):
    seat(machine, "mkdir -p ~/was-a-directory/x; ln -s /run/agent-compose-host$HOME/Documents ~/was-a-link")
    granted = [machine.write(f"~/{name}", "real\n") for name in ("was-a-directory", "was-a-link/file", "plain")]

    assert (
        seat(machine, f"cat {shlex.join(map(str, granted))}", *(f"--allow={each}" for each in granted)) == "real\n" * 3
    )
    assert not machine.path("~/Documents/file").exists()
    seat(machine, "test ! -e ~/plain")


def test_the_state_directory_may_be_a_link(machine):
    elsewhere = machine.root / "disk/state"
    elsewhere.parent.mkdir()
    machine.state.rename(elsewhere) if machine.state.exists() else elsewhere.mkdir()
    machine.state.symlink_to(elsewhere)

    with running(machine, "echo kept >~/.note") as process:
        machine.acompose("gc")
        assert process.communicate("git config user.name")[0] == "Test\n"

    assert seat(machine, "cat ~/.note") == "kept\n"


def with_mounts(machine, mounts, script):
    """Run `script` as the same user on a machine that has further mounts."""
    as_user = f"unshare --map-user={os.getuid()} --map-group={os.getgid()} sh -ec {shlex.quote(script)}"
    return machine.run("unshare", "-rm", "sh", "-ec", f"{mounts}; exec {as_user}").stdout


def in_seat(script, *flags, role="engineer"):
    return shlex.join(["acompose", *flags, role, "shell", "-c", script])


UNTIL_ENDED = "until acompose audit -n 1 --json | grep -q '\"exit\"'; do sleep 0.1; done"


def test_a_second_mount_of_the_home_is_absent_and_one_beneath_a_cache_is_there(machine):
    machine.write("~/Documents/private", "mine")
    machine.write("~/.cache/uv/disk/.keep", "")
    # Temporary directories are private anyway, so the second mount is elsewhere.
    mounts = f"mount --rbind {machine.root} /srv; mount -t tmpfs none ~/.cache/uv/disk; echo warm >~/.cache/uv/disk/f"
    probe = "cat /srv/home/Documents/private ~/.cache/uv/disk/f; ls /srv/bin/acompose; touch ~/.cache/uv/x || echo no"

    said = with_mounts(machine, mounts, f"cat /srv/home/Documents/private; echo; {in_seat(probe)}")

    assert said.split() == ["mine", "warm", "/srv/bin/acompose", "no"]


def test_a_directory_that_cannot_be_layered_is_read_only_and_still_lacks_its_secrets(machine):
    machine.write("~/.oh-my-zsh/custom/mine.zsh", "export COLOUR=green\nexport GITHUB_TOKEN=hunter2hunter2\n")
    (machine.root / "empty").mkdir()
    # The kernel stacks no file system on two others.
    stack = f"mount -t overlay -o userxattr,lowerdir=$HOME/.oh-my-zsh:{machine.root}/empty none ~/.oh-my-zsh"
    probe = "cat ~/.oh-my-zsh/custom/mine.zsh; touch ~/.oh-my-zsh/new || echo read-only"

    said = with_mounts(machine, f"{stack}; {stack}", in_seat(probe))

    assert [word for word in ("green", "hunter2", "read-only") if word in said] == ["green", "read-only"]


def state_on_an_overlay(machine):
    """Mounts that put the state on a file system which cannot hold an upper directory."""
    for name in ("lower", "upper", "work"):
        (machine.root / name).mkdir()
    machine.state.mkdir(exist_ok=True)
    options = f"userxattr,lowerdir={machine.root}/lower,upperdir={machine.root}/upper,workdir={machine.root}/work"
    return f"mount -t overlay -o {options} none {machine.state}"


def test_a_full_disk_loses_nothing_that_a_seat_wrote(machine):
    machine.state.mkdir(exist_ok=True)
    fill = "mkdir ~/notes; echo report >~/notes/r; echo kept >~/.note; seq -f /tmp/.tmp%g 2000 | xargs touch 2>&-; true"
    script = (
        f"{in_seat(fill)}; {UNTIL_ENDED}; {in_seat('cat ~/notes/r ~/.note')}; cat {machine.state}/seats/*$HOME/notes/r"
    )

    said = with_mounts(machine, f"mount -t tmpfs -o nr_inodes=1500 none {machine.state}", script)

    assert said.split() == ["report", "kept", "report"]


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_device_is_there_only_if_it_is_granted_and_why_says_so(machine, mode):
    devices = machine.root / "dev"
    devices.mkdir()
    names = {name: name for name in ("null", "zero", "full", "random", "urandom", "tty")} | {"nvidia0": "zero"}
    if mode == "landlock":  # its rule for a device holds under every name
        del names["zero"]
    binds = [f"touch {devices}/{name}; mount --bind /dev/{real} {devices}/{name}" for name, real in names.items()]
    mounts = f"{'; '.join(binds)}; ln -s /proc/self/fd {devices}/fd; mount --rbind {devices} /dev"
    probe = "head -c 3 /dev/nvidia0 | wc -c; test -c /dev/nvidia0 && echo >/dev/nvidia0 && echo written; true"
    why = f"acompose why --role engineer --sandbox {mode}"
    lines = [
        *(in_seat(probe, f"--sandbox={mode}", *flags) for flags in ((), ("--allow=/dev/nvidia0",))),
        *(f"{why} {words} | head -1 | cut -d' ' -f2" for words in ("/dev/nvidia0", "/dev/null")),
        f"{why} /dev/nvidia0 --allow /dev/nvidia0 | cut -d' ' -f2",
    ]

    said = with_mounts(machine, mounts, "; ".join(lines))

    assert said.split() == ["0", "3", "written", "absent" if mode == "auto" else "hidden", "writable", "writable"]


def test_what_outlives_a_seat_and_its_killed_keeper_is_cleared_by_gc(machine):
    with running(machine, "trap '' HUP; sleep 600 >&- <&- & echo $! >orphan") as unkept:
        kill_keeper(machine, unkept)
    orphan, left = int(machine.read("orphan")), f"**/{launch_id(machine, unkept)}.[ks]*"
    assert layers.start_of(orphan) and list(machine.state.glob(left))

    machine.acompose("gc")

    assert not layers.start_of(orphan) and not list(machine.state.glob(left))


def test_a_file_system_without_extended_attributes_holds_no_layer(machine):
    """The kernel mounts an overlay there, but then no directory from a lower one can be removed."""
    machine.write("~/.cache/uv/wheels/users", "warm")
    machine.state.mkdir(exist_ok=True)
    renew = "at=${UV_CACHE_DIR:-~/.cache/uv}/wheels; rm -rf $at && mkdir -p $at && echo renewed"

    assert with_mounts(machine, f"mount -t ramfs none {machine.state}", in_seat(renew)) == "renewed\n"
