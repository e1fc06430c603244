"""A suite that root starts runs as an ordinary user, who exists only in this process's own mount namespace.

The test process itself takes the user's ids, so its files and every command that it starts are that user's.
It keeps root as its saved id, which no command inherits.
"""

import ctypes
import itertools
import os
import pwd
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rig.machine import COMMANDS, ROOT

STARTED_BY_ROOT = os.geteuid() == 0
# One id for each test process, because the kernel counts processes and watches by user.
_TAKEN = {user.pw_uid for user in pwd.getpwall()}
_FREE = (uid for uid in itertools.count(30000 + os.getpid() % 30000) if uid not in _TAKEN)
UID = next(_FREE) if STARTED_BY_ROOT else os.getuid()

each_account = pytest.mark.parametrize("machine", ["root", "ordinary"], indirect=True)

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE, PR_SET_DUMPABLE = 0x20000, 0x1000, 0x4000, 0x40000, 4


class Account:
    """The ordinary user, who can reach this checkout and its tools. `scratch` becomes its own."""

    def __init__(self, scratch):
        programs = [Path(found).resolve().parent for found in map(shutil.which, ("node", "npx")) if found]
        self._others = Path("/etc/passwd").read_text()
        self._passwd = scratch / "passwd"
        self.move_home(scratch)
        os.chown(scratch, UID, UID)
        os.chown(self._passwd, UID, UID)
        _libc("unshare", CLONE_NEWNS)
        _mount("none", "/", MS_REC | MS_PRIVATE)
        _mount(self._passwd, "/etc/passwd", MS_BIND)
        for path in (Path(sys.base_prefix), COMMANDS, ROOT, scratch, *programs):
            for directory in (*reversed(path.resolve().parents), path.resolve()):
                if not directory.stat().st_mode & 0o001:
                    _open_up(directory)
        os.chdir(os.getcwd())

    def remove_leftovers(self):
        """Programs such as Codex keep a directory in /tmp for each user, whatever TMPDIR says."""
        for path in Path("/tmp").glob(f"*-{UID}"):
            if path.lstat().st_uid == UID:
                shutil.rmtree(path, ignore_errors=True)

    def move_home(self, home):
        """Programs such as ssh take the home from the account, not from `HOME`."""
        self._passwd.write_text(f"{self._others}tester:x:{UID}:{UID}::{home}:/bin/sh\n")


def hand_over(tree):
    """Make what the caller wrote the ordinary user's own."""
    if STARTED_BY_ROOT:
        with as_caller():
            subprocess.run(["chown", "-hR", f"{UID}:{UID}", tree], check=True)


@contextmanager
def as_ordinary_user():
    with _acting_as(UID):
        yield


@contextmanager
def as_caller():
    """Be whoever started the suite, who owns the checkout and the package clients' settings."""
    with _acting_as(0):
        yield


@contextmanager
def _acting_as(uid):
    before = os.geteuid()
    _become(uid)
    try:
        yield
    finally:
        _become(before)


def _become(uid):
    if STARTED_BY_ROOT:
        os.setresuid(0, 0, 0)
        os.setgroups([])
        os.setresgid(uid, uid, uid)
        os.setresuid(uid, uid, 0)
        # A change of id gives /proc/self to root.
        _libc("prctl", PR_SET_DUMPABLE, ctypes.c_ulong(1))


def _open_up(directory):
    """Cover a directory that only its owner may enter, such as /root, with an open one that has the same entries."""
    covered = os.open(directory, os.O_RDONLY)
    _mount("tmpfs", directory, 0, b"tmpfs", b"mode=755")
    for entry in Path(f"/proc/self/fd/{covered}").iterdir():
        shown = directory / entry.name
        if entry.is_symlink():
            shown.symlink_to(entry.readlink())
        else:
            shown.mkdir() if entry.is_dir() else shown.touch()
            _mount(entry, shown, MS_BIND | MS_REC)
    os.close(covered)


def _mount(source, target, flags, kind=None, options=None):
    _libc("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options)


def _libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        cause = os.strerror(ctypes.get_errno())
        pytest.exit(f"root cannot make the test account ({name}: {cause}); run the tests as an ordinary user")
