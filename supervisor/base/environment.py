"""The caller's environment, and the way back to it from inside a seat."""

import sys

from policies.errors import Failure
from supervisor.base.system import checksum, decode, encode, read_regular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Plan

SENTINEL = "AGENT_COMPOSE_LAUNCH"
LAUNCH_ID = "AGENT_COMPOSE_LAUNCH_ID"
KEEPER = "AGENT_COMPOSE_KEEPER"
GIT_KEEPER = "AGENT_COMPOSE_GIT_KEEPER"
GATEWAY = "AGENT_COMPOSE_GATEWAY"
SEAT = "AGENT_COMPOSE_SEAT"
USAGE_LIMITS = "AGENT_COMPOSE_LIMITS"
# These choose how one launch goes, so the seat does not inherit them.
SELECTORS = (
    "AGENT_COMPOSE_MODEL_TIER",
    "AGENT_COMPOSE_MODEL_CLASS",
    "AGENT_COMPOSE_RUNTIME_HOME",
    "AGENT_COMPOSE_NO_PAUSE",
    "AGENT_COMPOSE_CLAUDE_CONFIG_DIR",
    "AGENT_COMPOSE_DISPATCHED",
)
SWITCHED = "AGENT_COMPOSE_SWITCHED"
OUTER = "AGENT_COMPOSE_OUTER_"


def caller_entries() -> list[tuple[str, str]]:
    """The environment as the caller passed it, repeats included, before Python coerced LC_CTYPE."""
    try:
        entries = decode(read_regular("/proc/self/environ", sys.maxsize) or b"").split("\0")
    except OSError:
        from os import environ

        # Without /proc, Python's own switch to UTF-8 mode is the sign that it found the C locale.
        coerced = sys.flags.utf8_mode and sys.version_info < (3, 15) and "PYTHONUTF8" not in environ
        return [(name, value) for name, value in environ.items() if not (coerced and name == "LC_CTYPE")]
    return [entry.partition("=")[::2] for entry in entries if entry.find("=") > 0]


def each_once(entries: list[tuple[str, str]]) -> dict[str, str]:
    """The first value of a repeated name wins, as it does for getenv."""
    env = dict(entries)
    if len(env) != len(entries):
        env.update(reversed(entries))
    return env


def check_selectors(entries: list[tuple[str, str]]) -> None:
    """A launcher that appends variables instead of replacing them leaves it unclear which value was meant."""
    first: dict[str, str] = {}
    for name, value in entries:
        if name in SELECTORS and first.setdefault(name, value) != value:
            raise Failure(f"{name} is set twice and the first value was used; have the calling program set it once")


def _mark(value: str | None) -> str:
    return "" if value is None else checksum(encode(value))[:8]


def switch(env: dict[str, str], changes: dict[str, str | None]) -> None:
    """Apply `changes` in a way that `outer` can undo."""
    marks = []
    for name, value in changes.items():
        before = env.pop(name, None)
        if value is not None:
            env[name] = value
        if before != value:
            marks.append(f"{name}:{_mark(value)}")
            if before is not None:
                env[OUTER + name] = before
    if marks:
        env[SWITCHED] = ",".join(marks)


def for_seat(caller: dict[str, str], plan: "Plan", launch_id: str) -> dict[str, str]:
    """The environment of a seat that follows `plan`."""
    env = caller.copy()
    if plan["reach"]:  # before the switch, which would keep a copy
        from supervisor.base.seat_variables import secret_changes

        env = {name: value for name, value in (env | secret_changes(env, plan)).items() if value is not None}
    switch(env, plan["switch"])
    for name, value in plan["assign"].items():
        env.pop(name, None)
        env.pop(OUTER + name, None)
        if value is not None:
            env[name] = value
    env.pop(KEEPER, None)
    env.pop(GATEWAY, None)
    return env | {LAUNCH_ID: launch_id}


def limit_variables(limits: dict[str, float]) -> dict[str, str]:
    """What tells a seat, and the launches that it starts, of its usage limits."""
    return {USAGE_LIMITS: " ".join(f"{key}={amount:.16g}" for key, amount in limits.items())} if limits else {}


def outer(env: dict[str, str]) -> dict[str, str]:
    """The environment with a parent seat's switches undone. What was set again since then stays."""
    env = env.copy()
    for entry in env.pop(SWITCHED, "").split(","):
        name, _, mark = entry.partition(":")
        before = env.pop(OUTER + name, None)
        if name and _mark(env.get(name)) == mark:
            env.pop(name, None)
            if before is not None:
                env[name] = before
    return env


def of_user() -> dict[str, str]:
    return outer(each_once(caller_entries()))


def home_of(env: dict[str, str]) -> str:
    home = env.get("HOME")
    if home and home[0] == "/" and "/." not in home and "//" not in home + "/":
        return home
    import os
    import pwd

    return os.path.abspath(home or pwd.getpwuid(os.getuid()).pw_dir)


def state_of(env: dict[str, str]) -> str:
    return f"{home_of(env).rstrip('/')}/.agent-compose"


def seat_directory(env: dict[str, str], launch_id: str) -> str:
    """Where a seat has its temporary files and its keeper's socket, on a back end that cannot mount."""
    return f"{state_of(env)}/seats/{launch_id}"
