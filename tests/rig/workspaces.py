"""All that can be seen of a workspace, and seats that damage one."""

import os
import stat

_QUESTIONS = (
    "rev-parse --symbolic-full-name HEAD",
    "rev-parse HEAD",
    "for-each-ref",
    "stash list --format='%H %gs'",
    "reflog HEAD --",
    "ls-files --stage -v",
    "config --local --list",
    "--no-optional-locks status --porcelain",
)


def files_in(top):
    """Each path outside git's directories, with its mode and its bytes or target."""
    found = {}
    for directory, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in (".git", ".bare")]
        for path in (os.path.join(directory, name) for name in (*folders, *names)):
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode) and mode & stat.S_IRUSR:
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, top)] = oct(mode), content
    return found


def state_of(machine, top=None, repositories=(".",)):
    top = top or machine.project
    script = "; ".join(f"git {question} 2>&1" for question in _QUESTIONS)
    answers = [machine.run("sh", "-c", script, cwd=top / each, status=None).stdout for each in repositories]
    return files_in(top), answers


def sh(machine, script, cwd=None):
    return machine.run("sh", "-ec", script, cwd=cwd).stdout


def seat_runs(machine, script, *flags, cwd=None, **options):
    """Returns the exit record, once the keeper has written it."""
    machine.acompose(*flags, "engineer", "shell", "-c", script, cwd=cwd, status=None, **options)
    return machine.ended()


def with_work(machine):
    """A commit, a branch, a stash, and work that git does not have: staged, edited, untracked and ignored."""
    sh(
        machine,
        r"""mkdir src; echo one > src/a; echo two > src/b; printf '.env\nbuild\n' > .gitignore
        git add .; git commit -qm First; git branch side; echo stashed > src/a; git stash -q
        echo staged > src/b; git add src/b; echo edited > src/a; echo notes > notes; echo KEY=1 > .env""",
    )
    return state_of(machine)
