"""The program that tmux runs: it reads the launch file, runs the child, and keeps the output on screen.

It is run by path with `-IS`, in the tmux server's environment, so it imports only the standard library.
"""

import fcntl
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, TypedDict

    class Launch(TypedDict):
        command: list[str]
        env: dict[str, str]
        umask: int
        worktree: str
        stdin: bytes | None
        prompt_file: str | None
        afterwards: list[str] | None
        checkout: str


# The child is in this pane, whatever terminal its caller had.
OF_THE_PANE = ("TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")


def main(path: str) -> None:
    with open(path, "rb") as file:
        launch: Launch = marshal.load(file)
    claim = os.open(launch["worktree"], os.O_RDONLY | os.O_DIRECTORY)
    fcntl.flock(claim, fcntl.LOCK_SH)
    os.chdir(launch["worktree"])
    # It holds the caller's secrets. Its going also tells the caller, who has waited so far, that we hold the claim.
    os.unlink(path)

    import contextlib
    import signal
    import tempfile
    import termios

    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)  # the child's to act on; ignoring would be inherited
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))
    os.umask(launch["umask"])
    env = launch["env"] | {name: os.environ[name] for name in OF_THE_PANE if name in os.environ}
    modes = termios.tcgetattr(0)
    try:
        with tempfile.TemporaryFile(dir=os.path.dirname(path)) as prompt:
            prompt.write(launch["stdin"] or b"")
            prompt.seek(0)
            status = _run(launch["command"], env, prompt if launch["stdin"] else None)
    finally:
        if launch["prompt_file"]:
            with contextlib.suppress(OSError):
                os.unlink(launch["prompt_file"])
    os.close(claim)
    termios.tcsetattr(0, termios.TCSAFLUSH, modes)  # a crashed interface leaves the terminal raw

    if status == 0 and launch["afterwards"]:
        os.chdir(launch["checkout"])
        _run(launch["afterwards"], env, None)
    ending = (
        f"was ended by signal {-status}" if status < 0 else f"failed with status {status}" if status else "finished"
    )
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(f"\nagent-compose: the child {ending}. Press Enter to close this window.", end="", flush=True)
    sys.stdin.buffer.readline()


def _run(command: list[str], env: dict[str, str], stdin: "IO[bytes] | None") -> int:
    import subprocess

    try:
        return subprocess.Popen(command, env=env, stdin=stdin).wait()
    except OSError as error:
        print(f"agent-compose: cannot run {command[0]!r}: {error.strerror}")
        return 127


if __name__ == "__main__":
    main(sys.argv[1])
