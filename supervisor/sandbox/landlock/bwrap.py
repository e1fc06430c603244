"""What a harness gets when it runs `bwrap` under Landlock, where nothing can be mounted.

It reads the mounts as rights, adds a Landlock layer and a seccomp filter that give no more, and executes the command.
It imports built-in modules only, since it runs before each of the harness's commands.

    bwrap.py DIRECTORY MAY_STAY_OPEN [OPTION...] -- COMMAND...

`DIRECTORY` is the entry of PATH that led here. `MAY_STAY_OPEN` has beginnings of names, joined by slashes.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/sandbox/landlock/bwrap.py"))

from policies.errors import Failure, cause_of
from supervisor.base import kernel, terminal
from supervisor.base.cpython import signal
from supervisor.base.environment import KEEPER
from supervisor.base.keeper_client import ASK_PIPE
from supervisor.sandbox.landlock import rights

# Each option, with the number of its values. Any other might close something, so it is refused.
_OPTIONS = {
    **dict.fromkeys(("--bind", "--ro-bind", "--ro-bind-data"), 2),
    **dict.fromkeys(("--tmpfs", "--dev", "--proc", "--remount-ro", "--dir"), 1),
    **dict.fromkeys(("--argv0", "--chdir", "--perms", "--cap-drop"), 1),
    **dict.fromkeys(("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-net"), 0),
    **dict.fromkeys(("--as-pid-1", "--new-session", "--die-with-parent"), 0),
}
_ACCESS = {
    **dict.fromkeys(("--bind", "--dev"), "write"),  # the seat's own layer keeps to the basic devices
    **dict.fromkeys(("--ro-bind", "--proc"), "read"),
    **dict.fromkeys(("--tmpfs", "--ro-bind-data"), "hidden"),
}
_PR_SET_PDEATHSIG = 1


def _parse(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """The options, each with its values, and the command."""
    options = []
    while words and words[0].startswith("--") and words[0] != "--":
        if words[0] not in _OPTIONS:
            raise Failure(f"{words[0]} needs the real bubblewrap, which cannot run under Landlock")
        count = 1 + _OPTIONS[words[0]]
        options.append(words[:count])
        words = words[count:]
    if not (command := words[words[:1] == ["--"] :]):
        raise Failure("no command was given")
    return options, command


def _access_by_path(options: list[list[str]]) -> dict[str, str]:
    """A mount covers the earlier ones at and beneath its place."""
    access = {"/": "hidden"}
    for name, *values in (option for option in options if option[0] in _ACCESS):
        path = os.path.realpath(values[-1])
        if name in ("--bind", "--ro-bind") and os.path.realpath(values[0]) != path:
            raise Failure(f"{values[0]} cannot be shown at {path} under Landlock")
        access = {each: was for each, was in access.items() if not _is_beneath(each, path)} | {path: _ACCESS[name]}
    return access


def _is_beneath(path: str, top: str) -> bool:
    return path != top and path.startswith(os.path.join(top, ""))


def _check(access: dict[str, str], may_stay_open: tuple[str, ...]) -> None:
    """Landlock closes nothing inside a writable directory. The launch has reported the harness's usual such paths."""
    writable = [path for path, given in access.items() if given == "write"]
    for path in (path for path, given in access.items() if given != "write"):
        is_usual = os.path.basename(path).startswith(may_stay_open) or os.path.isfile(f"{path}/HEAD")
        if not is_usual and any(_is_beneath(path, top) for top in writable):
            raise Failure(
                f"Landlock cannot close {path} inside a writable directory; "
                "use bubblewrap, or drop that rule from the harness's settings"
            )


def _all_but(top: str, hidden: list[str]) -> list[str]:
    if not (beneath := [path for path in hidden if _is_beneath(path, top)]):
        return [top]
    try:
        entries = [entry.path for entry in os.scandir(top) if not entry.is_symlink() and entry.path not in beneath]
    except OSError:
        return []
    return [path for entry in entries for path in _all_but(entry, beneath)]


def _confine(options: list[list[str]], may_stay_open: tuple[str, ...]) -> None:
    access, given = _access_by_path(options), {option[0] for option in options}
    _check(access, may_stay_open)
    abi = kernel.landlock_abi()
    handled = rights.handled_by(abi) & ~rights.RESOLVE_UNIX  # a read-only mount does not close a socket either
    hidden = [path for path in access if access[path] == "hidden" and os.path.lexists(path)]
    rules = [("/", rights.READ_DIR), *((path, handled) for path in access if access[path] == "write")]
    rules += [(path, rights.READ) for top in access if access[top] == "read" for path in _all_but(top, hidden)]
    if keeper := os.environ.get(KEEPER):  # a read-only mount lets a pipe be written, so `acompose ask` works there
        rules.append((f"{keeper.partition(':')[2]}/{ASK_PIPE}", handled))
    if "--unshare-net" in given:
        if not (program := kernel.network_filter()):
            raise Failure("the network cannot be closed on this processor under Landlock")
        kernel.install_filter(program)
    if "--die-with-parent" in given:
        kernel.call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    kernel.give_up_privileges()
    kernel.landlock(handled, rights.SCOPE_SIGNALS if abi >= 6 and "--unshare-pid" in given else 0, rules)


def main(directory: str, may_stay_open: str, *words: str) -> None:
    if words == ("--help",):  # a harness looks here for the options that it wants to use
        terminal.write(1, f"A stand-in for bwrap under Landlock. It takes: {' '.join(_OPTIONS)}\n")
        return
    options, command = _parse(list(words))
    _confine(options, tuple(may_stay_open.split("/")))
    values = {option[0]: option[-1] for option in options}
    os.chdir(values.get("--chdir", "."))
    if "PATH" in os.environ:
        os.environ["PATH"] = os.pathsep.join(each for each in os.environ["PATH"].split(os.pathsep) if each != directory)
    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(command[0], [values.get("--argv0", command[0]), *command[1:]])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (Failure, OSError) as error:
        terminal.say(f"bwrap: {cause_of(error)}")
        sys.exit(1)
