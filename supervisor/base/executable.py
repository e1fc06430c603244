"""Finding the real program behind a command name, past wrappers that call us."""

import os
import stat

from policies.errors import Failure
from supervisor.base.system import checksum, decode, encode

TRAIL = "AGENT_COMPOSE_TRAIL"
# Only a wrapper that hides its call, forks and also changes the arguments gets this far.
_MAX_HOPS = 12
_DEFAULT_PATH = "/bin:/usr/bin"
_WRAPPER_BYTES = 16384
# The flag gives away a call whose program is in a variable.
_OUR_WORDS = ("acompose", "agent-compose", "--layout")


def _calls_us(path: str, name: str) -> bool:
    """Whether this is a script with a line that hands `name` to one of our commands."""
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(_WRAPPER_BYTES) if file.read(2) == b"#!" else b""
    except OSError:
        return False
    # One that tests the sentinel has its own way to the real program, perhaps with flags of its own.
    if b"compose" not in head or b"AGENT_COMPOSE_LAUNCH" in head:
        return False
    script = decode(head).replace("\\\n", " ").translate(dict.fromkeys(b"\"'[](),;", " "))
    for words in map(str.split, script.splitlines()):
        ours = [at for at, word in enumerate(words) if word.rpartition("/")[2] in _OUR_WORDS]
        if ours and not words[0].startswith("#") and name in words[ours[0] :]:
            return True
    return False


def find(name: str, args: list[str], env: dict[str, str]) -> tuple[str, str]:
    """The program to run for `name`, and the trail to leave for a wrapper that brings us back.

    The trail lists the files already tried, by identity. It counts if we are still the process that left it
    or have the same arguments; otherwise the real program is running and this is a new call from inside it.
    """
    call = checksum(encode("\0".join([name, *args])))
    last_name, pid, last_call, hops, *tried = (env.get(TRAIL, "") + "////").split("/")
    same_process = pid == str(os.getpid())
    if last_name != checksum(encode(name)):
        hops, tried = "", []
    elif not same_process and last_call != call:
        tried = []
    hop = int(hops) + 1 if hops.isdecimal() else 1

    if "/" in name:
        paths, tried = [name], []
    else:
        paths = [f"{directory or '.'}/{name}" for directory in env.get("PATH", _DEFAULT_PATH).split(":")]
    chosen = last_resort = None
    for path in paths if hop <= _MAX_HOPS else ():
        if not os.access(path, os.X_OK) or not stat.S_ISREG((status := os.stat(path)).st_mode):
            continue
        candidate = (path, f"{status.st_dev}.{status.st_ino}")
        is_wrapper, was_tried = _calls_us(path, name), candidate[1] in tried
        if not is_wrapper and not was_tried:
            chosen = candidate
            break
        # A real program may mention us, or call itself with its own arguments.
        if not was_tried or not (is_wrapper or same_process):
            last_resort = candidate
    chosen = chosen or last_resort
    if chosen is None:
        # It may be a whole command line or `KEY=secret`, which the audit log leaves out if it is quoted.
        shown = repr(name) if " " in name or "=" in name else name
        if "/" in name:
            raise Failure(f"{shown} is not an executable file; check the path")
        if hops and (tried or hop > _MAX_HOPS):
            remedy = "install the real program behind it, or give the wrapper that program's full path"
            raise Failure(f"{name} on PATH is only a wrapper that calls agent-compose; {remedy}")
        raise Failure(f"{shown} was not found on PATH; install it or add its directory to PATH")
    trail = [checksum(encode(name)), str(os.getpid()), call, str(hop), *filter(None, tried), chosen[1]]
    return chosen[0], "/".join(trail)
