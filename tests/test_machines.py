"""The installed command on stand-ins for other people's machines. docs/machines.md says what each should give."""

import errno
import sys
import tempfile
from pathlib import Path

import pytest

from tests.rig import other_machines
from tests.rig.lived_in import SECRET_FILES
from tests.rig.ordinary_work import work
from tests.rig.other_machines import LANDLOCK_CALLS, MOUNT_CALLS, WINDOWS_USER, mount_first, refuse_calls
from tests.sandbox.probes import as_harness, set_rules, succeeding

each_mode = pytest.mark.parametrize("mode", ["auto", "landlock"])


def sandbox_of(seat):
    return seat["sandbox"]["backend"], "; ".join(seat["sandbox"]["not_enforced"])


def secrets_under(machine, top):
    return "cat " + " ".join(f"{top}{machine.path(path)}" for path in SECRET_FILES)


@pytest.fixture
def in_tmp():
    """A file of the user's where tmux and agents keep their sockets."""
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        yield file.name


def test_a_kernel_without_landlock_has_bubblewrap(machine):
    refuse_calls(machine, LANDLOCK_CALLS, errno.EOPNOTSUPP)

    backend, gaps = sandbox_of(work(machine))

    assert backend == "bubblewrap" and "signals" in gaps


def test_the_oldest_landlock_serves_where_there_are_no_user_namespaces(machine):
    other_machines.no_user_namespaces(machine)
    machine.env["AGENT_COMPOSE_LANDLOCK_ABI"] = "2"

    backend, gaps = sandbox_of(work(machine))

    assert backend == "landlock" and "truncated" in gaps and "Windows" not in gaps


def test_a_launch_is_warm_without_user_namespaces_until_there_are_some(machine):
    def launch():
        machine.acompose("engineer", "shell", "-c", "true")
        record = machine.ended() and machine.audit("launch")[-1]
        return record["sandbox"]["backend"], record["warm"]

    with_them = machine.command
    other_machines.no_user_namespaces(machine)

    assert ("landlock", True) in (launch() for _ in range(3))

    machine.command = with_them

    assert launch() == ("bubblewrap", False)


def test_landlock_names_no_gap_in_a_directory_that_the_seat_cannot_write(machine):
    settings = machine.path("~/.codex/hooks.json")
    machine.write(machine.bin / "codex", f"#!/bin/sh\necho >> {settings} || echo closed\n", 0o755)
    machine.inventory()
    other_machines.no_user_namespaces(machine)

    def launch(*flags):
        done = machine.acompose(*flags, "reviewer", "codex")
        gaps = sandbox_of(machine.audit("launch")[-1])[1]
        assert f"did not load: {gaps}\n" in done.stderr
        return done.stdout, "own settings" in gaps, "secrets inside" in gaps

    assert launch() == ("closed\n", False, False)
    assert launch("--allow", "~/.codex") == ("", True, True)


def test_a_kernel_that_is_too_old_for_both_says_so(machine):
    refuse_calls(machine, (*LANDLOCK_CALLS, *MOUNT_CALLS))

    refused = machine.acompose("engineer", "shell", "-c", "true", status=1).stderr

    assert "Linux 5.12" in refused and "install bubblewrap" not in refused


def test_planning_fits_where_a_thread_gets_a_small_stack(machine):
    """As under musl."""
    smallest = (32 if sys.version_info < (3, 14) else 52) << 10
    code = f"import threading; threading.stack_size({smallest}); from acompose_entry import acompose; acompose()"

    assert machine.run(sys.executable, "-Ic", code, "engineer", "shell", "-c", "echo up").stdout == "up\n"


def test_without_overlays(machine):
    other_machines.no_overlays(machine)

    backend, gaps = sandbox_of(work(machine))

    assert backend == "bubblewrap" and "caches start empty" in gaps
    assert "fix: keep ~/.agent-compose on a local disk" in machine.acompose("doctor").stdout


def test_ostree_with_the_state_linked_to_another_disk(machine):
    (elsewhere := machine.root / "disk").mkdir()
    machine.state.symlink_to(elsewhere)
    other_machines.ostree(machine)

    assert sandbox_of(work(machine, secrets_under(machine, "/sysroot"))) == ("bubblewrap", "")


def test_nixos(machine):
    other_machines.nixos(machine)

    assert sandbox_of(work(machine)) == ("bubblewrap", "")


def test_nixs_daemon_is_closed_with_a_limited_network(machine):
    other_machines.nixos(machine)
    probes = {"daemon": "test -S /nix/var/nix/daemon-socket/socket", "runs": "git status"}

    assert succeeding(machine, probes) == {"daemon", "runs"}
    set_rules(machine, network={"allow": []})
    assert succeeding(machine, probes) == {"runs"}
    assert succeeding(machine, probes, "--allow=/nix/var/nix/daemon-socket") == {"daemon", "runs"}


@each_mode
def test_what_is_closed_is_closed_at_a_second_mount_of_the_disk(machine, in_tmp, mode):
    other_machines.ostree(machine)
    set_rules(machine, hide=["/etc/group"])
    probes = {
        "secrets": f"{secrets_under(machine, '/sysroot')} | grep .",
        "temporary file": f"cat /sysroot{in_tmp} || cat {in_tmp}",
        "hidden": "grep . /sysroot/etc/group || grep . /etc/group",
        "the rest": "grep . /sysroot/etc/passwd",
    }

    assert succeeding(machine, probes, "--sandbox", mode) == {"the rest"}


def test_a_second_mount_shows_in_the_next_launch_and_is_granted_only_by_its_first_place(machine, in_tmp):
    probes = {"runs": "true", "temporary file": f"cat /srv/{Path(in_tmp).name}"}
    for _ in range(2):
        succeeding(machine, probes)
    mount_first(machine, "mount --rbind /tmp /srv")

    assert succeeding(machine, probes) == {"runs"}
    for grant in ("read:/srv", "/srv"):
        refused = machine.acompose("--allow", grant, "engineer", "shell", "-c", "true", status=1)
        assert "is in a second mount of /tmp" in refused.stderr


def test_what_is_mounted_into_the_home_is_closed_where_it_comes_from(machine):
    for name in ("chroot", "keys"):
        machine.path(f"~/{name}").mkdir()
    persist = "mount -t tmpfs none /srv; mkdir /srv/keys; echo key >/srv/keys/id; echo other >/srv/other"
    mount_first(machine, f"{persist}; mount --bind /srv/keys ~/keys; mount --rbind /usr ~/chroot")

    assert succeeding(machine, {"key": "cat /srv/keys/id", "other": "cat /srv/other"}) == {"other"}


def test_wsl(machine):
    other_machines.wsl(machine)

    assert sandbox_of(work(machine, secrets_under(machine, "/mnt/wslg/distro"))) == ("bubblewrap", "")


@pytest.mark.harness
@pytest.mark.parametrize("name", ["codex"])
def test_codexs_own_sandbox_starts_on_wsl(machine, model, rig):
    other_machines.wsl(machine)
    model.script.append(rig.shell_call("echo made >made"))

    machine.acompose("engineer", "codex", *rig.UNATTENDED, *rig.headless("Make it."))

    assert machine.read("made") == "made\n"


@pytest.mark.parametrize(("drive", "mode"), [("/mnt/c", "auto"), ("/c", "auto"), ("/mnt/c", "landlock")])
def test_on_wsl_names_resolve_and_windows_is_closed(machine, drive, mode):
    other_machines.wsl(machine, drive)
    machine.env["AGENT_COMPOSE_LANDLOCK_ABI"] = "3"  # that of WSL's Linux 6.6
    probes = {
        "resolver": "grep nameserver /etc/resolv.conf",
        "another distribution": "cat /mnt/wsl/another-distro",
        "document": f"cat {drive}/{WINDOWS_USER}/Documents/taxes.txt",
        "file in a folder on PATH": f"cat {drive}/{WINDOWS_USER}/NTUSER.DAT",
        "interop": "test -S $WSL_INTEROP",
    }

    reached = succeeding(machine, probes, "--sandbox", mode)

    warned = "Windows programs" in sandbox_of(machine.audit("launch")[-1])[1]
    assert (reached, warned) == (({"resolver"}, False) if mode == "auto" else ({"resolver", "interop"}, True))


def test_on_wsl_the_project_and_the_harness_may_be_on_the_windows_drive(machine, in_tmp):
    files = other_machines.wsl(machine)
    machine.run("git", "init", "--quiet", files / WINDOWS_USER / "project")
    as_harness(machine, "claude")
    (machine.bin / "claude").rename(files / WINDOWS_USER / "claude")
    other_machines.wrap(machine, "env", f"--chdir=/mnt/c/{WINDOWS_USER}/project")
    probes = {
        "commit": "touch new; git add new; git commit -m New",
        "document": "cat ../Documents/taxes.txt",
        "interop": "test -S $WSL_INTEROP",
        "second mount": f"cat /mnt/wslg/distro{in_tmp} || {secrets_under(machine, '/mnt/wslg/distro')} | grep .",
    }

    assert succeeding(machine, probes, harness="claude") == {"commit"}
    assert succeeding(machine, probes, "--allow=read:/mnt", "--allow=desktop") == {"commit", "document", "interop"}
