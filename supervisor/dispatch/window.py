"""The program that tmux runs: it reads the launch file, runs the child, and keeps the output on screen.

It is run by path with `-IS`, in the tmux server's environment, so it imports only the standard library and its like.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, TypedDict

    from supervisor.dispatch.calls import Job

    class Launch(TypedDict):
        job: Job
        env: dict[str, str]
        umask: int
        worktree: str
        stdin: bytes | None
        prompt_file: str | None
        afterwards: Job | None
        checkout: str


# The child is in this pane, whatever terminal its caller had.
OF_THE_PANE = ("TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")


def main(path: str) -> None:
    from supervisor.base import channel
    from supervisor.base.locks import FOREVER, take_lock
    from supervisor.base.safe_paths import open_directory
    from supervisor.dispatch import calls

    with open(path, "rb") as file:
        launch: Launch = channel.decode(file.read())
    claim = os.open(".", os.O_RDONLY, dir_fd=open_directory(launch["worktree"]))
    take_lock(claim, shared=True, patience=FOREVER)
    os.fchdir(claim)
    # It holds the caller's secrets. Its going also tells the caller, who has waited so far, that we hold the claim.
    os.unlink(path)

    import contextlib
    import signal
    import termios

    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)  # the child's to act on; ignoring would be inherited
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))
    os.umask(launch["umask"])
    env = launch["env"] | {name: os.environ[name] for name in OF_THE_PANE if name in os.environ}
    modes = termios.tcgetattr(0)
    folder = os.path.dirname(path)
    try:
        with calls.nameless(launch["stdin"] or b"", folder) as prompt:
            status = _run(launch["job"], env, folder, prompt if launch["stdin"] else None)
    finally:
        if launch["prompt_file"]:
            with contextlib.suppress(OSError):
                directory, name = os.path.split(launch["prompt_file"])
                os.unlink(name, dir_fd=open_directory(directory))
    os.close(claim)
    termios.tcsetattr(0, termios.TCSAFLUSH, modes)  # a crashed interface leaves the terminal raw

    if status == 0 and launch["afterwards"]:
        os.chdir(launch["checkout"])
        if _run(launch["afterwards"], env, folder, None) == 0:
            with contextlib.suppress(OSError):
                os.rmdir(launch["worktree"])  # a confined clean-up can only empty it
    ending = (
        f"was ended by signal {-status}" if status < 0 else f"failed with status {status}" if status else "finished"
    )
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(f"\nagent-compose: the child {ending}. Press Enter to close this window.", end="", flush=True)
    sys.stdin.buffer.readline()


def _run(job: "Job", env: dict[str, str], folder: str, stdin: "IO[bytes] | None") -> int:
    from supervisor.dispatch import calls

    try:
        return calls.run(job, env, folder, stdin)
    except OSError as error:
        print(f"agent-compose: cannot run {job[0] if isinstance(job, list) else sys.executable!r}: {error.strerror}")
        return 127


if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/dispatch/window.py"))
    main(sys.argv[1])
