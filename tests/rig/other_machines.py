"""Stand-ins for other people's machines. Each changes only what one test's commands see.

They have the paths, mounts and refusals of the real ones, on this kernel and with this machine's programs.
"""

import errno
import os
import shlex
import shutil
import struct
import sys
from pathlib import Path

STORE_TOOLS = "/nix/store/0000-tools/bin"
_STORE_PROFILE = "/nix/store/1111-system-path"
WINDOWS_USER = "Users/me"
LANDLOCK_CALLS, MOUNT_CALLS = (444, 445, 446), (428, 429, 442)


def wrap(machine, *words):
    """From now on each of the machine's commands runs inside this one."""
    inner = machine.command
    machine.command = lambda argv: inner([*words, *argv])


def rebuild(machine, *options, without=()):
    """A root that has this machine's directories, and then bubblewrap's `options`."""
    view = []
    for entry in (each for each in Path("/").iterdir() if each.name not in ("run", "mnt", *without)):
        view += ["--symlink", entry.readlink(), entry] if entry.is_symlink() else ["--dev-bind", entry, entry]
    wrap(machine, shutil.which("bwrap"), *view, "--dir", "/run", "--dir", "/mnt", *options, "--")


def _etc_with(name, option, source):
    """bubblewrap's options for this machine's /etc with one other entry."""
    etc = ["--tmpfs", "/etc", option, source, f"/etc/{name}"]
    for entry in (each for each in Path("/etc").iterdir() if each.name != name):
        etc += ["--symlink", entry.readlink(), entry] if entry.is_symlink() else ["--ro-bind", entry, entry]
    return etc


def mount_first(machine, script):
    """Run a script that mounts, and then the command as the same user."""
    as_user = f"{shutil.which('unshare')} --map-user={os.getuid()} --map-group={os.getgid()}"
    wrap(machine, shutil.which("unshare"), "-rm", "/bin/sh", "-ec", f'{script}; exec {as_user} "$@"', "sh")


def refuse_calls(machine, calls, number=errno.ENOSYS):
    """A kernel that lacks these system calls."""
    load, equals, give = 0x20, 0x15, 0x06
    tests = [step for call in calls for step in ((equals, 0, 1, call), (give, 0, 0, 0x50000 | number))]
    program = b"".join(struct.pack("HBBI", *step) for step in ((load, 0, 0, 0), *tests, (give, 0, 0, 0x7FFF0000)))
    code = f"import os, sys; from supervisor.base import kernel; kernel.install_filter({program!r})"
    wrap(machine, sys.executable, "-Ic", f"{code}; os.execvp(sys.argv[1], sys.argv[1:])")


def no_user_namespaces(machine):
    wrap(machine, shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--")


def no_overlays(machine):
    """The state lies on an overlay, as in a container, and the kernel lets no other overlay write there."""
    for directory in (*(machine.root / name for name in ("lower", "upper")), machine.state):
        directory.mkdir(exist_ok=True)
    layers = f"userxattr,lowerdir={machine.root}/lower,upperdir={machine.root}/upper,workdir=$work"
    mount_first(machine, f"work=$(mktemp -d); mount -t overlay -o {layers} none {machine.state}")


def ostree(machine):
    """The disk is mounted again at /sysroot."""
    rebuild(machine, "--dev-bind", "/", "/sysroot")


def wsl(machine, drive="/mnt/c"):
    """The disk is mounted again for WSLg, and a Windows drive's folders are on PATH. Returns that drive's files."""
    files = machine.root / "windows"
    for name in ("Windows/system32/cmd.exe", f"{WINDOWS_USER}/Documents/taxes.txt", f"{WINDOWS_USER}/NTUSER.DAT"):
        machine.write(files / name, "from Windows\n", 0o777)  # on such a drive every file is executable
    resolver = machine.write(machine.root / "wsl/resolv.conf", "nameserver 127.0.0.1\n")
    machine.write(resolver.with_name("another-distro"), "shared\n")
    (interop := machine.root / "interop").mkdir()
    os.mknod(interop / "1_interop", 0o140777)
    etc = _etc_with("resolv.conf", "--symlink", "/mnt/wsl/resolv.conf")
    shared = ["--bind", resolver.parent, "/mnt/wsl", "--bind", interop, "/run/WSL"]
    rebuild(machine, *etc, *shared, "--ro-bind", "/", "/mnt/wslg/distro", "--dir", drive, without=["etc"])
    mount_first(machine, f"mount -n -t tmpfs {shlex.quote('C:' + chr(92))} {drive}; cp -a {files}/. {drive}")
    machine.env["PATH"] += f":{drive}/Windows/system32:{drive}/{WINDOWS_USER}"
    machine.env["WSL_INTEROP"] = "/run/WSL/1_interop"
    return files


def nixos(machine):
    """Only `sh` and `env` are where programs usually are. The rest are in the store, by way of /run/current-system."""
    profile = machine.root / "system-path"
    (profile / "bin").mkdir(parents=True)
    for name in os.listdir("/usr/bin"):
        (profile / "bin" / name).symlink_to(f"{STORE_TOOLS}/{name}")
    (daemon := machine.root / "daemon-socket").mkdir()
    os.mknod(daemon / "socket", 0o140666)
    store = ["--ro-bind", "/usr/bin", STORE_TOOLS, "--ro-bind", profile, _STORE_PROFILE]
    store += ["--symlink", _STORE_PROFILE, "/nix/store/2222-system/sw", "--bind", daemon, "/nix/var/nix/daemon-socket"]
    bare = ["--tmpfs", "/usr/bin", "--tmpfs", "/usr/local/bin"]
    # If the tests run on the system's Python, their environment links to it there, under one of its names.
    python = Path(sys.executable).resolve()
    pythons = [each.name for each in Path("/usr/bin").glob("python*") if each.resolve() == python]
    for name in ("sh", "env", *pythons):
        bare += ["--symlink", f"{STORE_TOOLS}/{name}", f"/usr/bin/{name}"]
    rebuild(machine, *store, *bare, "--symlink", "/nix/store/2222-system", "/run/current-system", without=["nix"])
    machine.env["PATH"] = machine.env["PATH"].replace("/usr/bin:/bin", "/run/wrappers/bin:/run/current-system/sw/bin")


def stock_ubuntu(machine):
    """AppArmor keeps bubblewrap from running until a profile for it is loaded. Returns the directory of profiles."""
    top = machine.root / "ubuntu"
    (profiles := top / "apparmor.d").mkdir(parents=True)
    machine.write(top / "kernel/apparmor_restrict_unprivileged_userns", "1\n")
    for name in ("overflowuid", "overflowgid", "random/boot_id"):
        machine.write(top / "kernel" / name, Path("/proc/sys/kernel", name).read_text())
    real = shutil.copy(shutil.which("bwrap"), top / "real-bwrap")
    allowed = f"grep -qs 'profile bwrap /usr/bin/bwrap .* userns,' {top}/loaded || grep -q 0 {top}/kernel/apparmor*"
    refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    machine.write(top / "bwrap", f'#!/bin/sh\n{allowed} && exec {real} "$@"\n{refusal}\n', 0o755)
    machine.write(machine.bin / "sudo", '#!/bin/sh\nexec "$@"\n', 0o755)
    machine.write(machine.bin / "apparmor_parser", f'#!/bin/sh\n[ "$1" = -r ] && cp "$2" {top}/loaded\n', 0o755)
    etc = _etc_with("apparmor.d", "--bind", profiles)
    covers = ["--ro-bind", top / "kernel", "/proc/sys/kernel", "--ro-bind", top / "bwrap", "/usr/bin/bwrap"]
    rebuild(machine, *etc, *covers, without=["etc"])
    return profiles
