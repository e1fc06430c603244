"""Running one command bare and in a seat, from the same files at the same paths, to compare what it did."""

import os
import shutil
import stat
from dataclasses import dataclass

from wcmatch import glob

from supervisor.base.system import remove_tree


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    changed: dict
    """Each path, as `~/...`, that is new or different, with its mode and content; None for one that is gone."""


# What the launcher keeps, and git's index, which holds inode numbers and times.
IGNORED = ("~/.agent-compose", "**/.git/index")
_SAME_COMMITS = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00:00Z")


def same_as_bare(machine, script, *flags, status=0, **options):
    """Assert that a shell script ends with `status` and does the same in a seat as outside. Return the outcome."""
    bare, seat = bare_and_seat(machine, script, *flags, **options)
    assert bare.status == status, bare
    differing = [path for path in {*seat.changed, *bare.changed} if seat.changed.get(path) != bare.changed.get(path)]
    assert seat == bare, [
        (seat.stderr, bare.stderr),
        *((p, seat.changed.get(p), bare.changed.get(p)) for p in differing),
    ]
    return seat


def bare_and_seat(machine, script, *flags, role="engineer", cwd=None, env=None, ignore=()):
    """Run a shell script outside, put the home back, then run it in a seat. The seat's changes stay.

    `ignore` holds glob patterns, as in `IGNORED`, for files that differ from run to run.
    """
    options = {"cwd": cwd, "env": _SAME_COMMITS | (env or {}), "status": None}
    ignore = (*IGNORED, *ignore)
    saved = machine.root / "home-before"
    shutil.copytree(machine.home, saved, symlinks=True)
    before = files_in_home(machine, ignore)

    def outcome(done, stderr):
        after = files_in_home(machine, ignore)
        changed = {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}
        return Outcome(done.returncode, done.stdout, stderr, changed)

    done = machine.run(machine.env["SHELL"], "-c", script, **options)
    bare = outcome(done, done.stderr)
    remove_tree(machine.home)  # Go's modules are read-only
    saved.rename(machine.home)

    # The launcher's own report comes before this line on stderr.
    start = "the script starts here"
    done = machine.acompose(*flags, role, "shell", "-c", f"echo {start} >&2; {script}", **options)
    _, started, stderr = done.stderr.partition(f"{start}\n")
    assert started, done.stderr
    if machine.audit("launch")[-1]["sandbox"]["backend"] != "off":
        machine.ended()
    return bare, outcome(done, stderr)


def files_in_home(machine, ignore):
    found = {}
    for directory, folders, files in os.walk(machine.home):
        for name in (*folders, *files):
            path = machine.path(directory) / name
            shown = f"~/{path.relative_to(machine.home)}"
            if glob.globmatch(shown, ignore, flags=glob.GLOBSTAR | glob.DOTGLOB):
                if name in folders:
                    folders.remove(name)
                continue
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[shown] = stat.filemode(mode), content
    return found
