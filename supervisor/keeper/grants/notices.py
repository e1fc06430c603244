"""Telling the user of a seat's new requests, through tmux and the desktop."""

import contextlib
import re

import trio

from policies import IS_MACOS
from policies.errors import Failure
from supervisor.keeper.grants.outside import output_of
from supervisor.keeper.holdings import Holdings

_QUIET_SECONDS = 10
_TMUX_MILLISECONDS = "8000"
_MAX_SHOWN = 80
# tmux obeys `#` and `%`, and a desktop `<`, `&` and `\`. The seat's reason is not shown at all.
_NOT_PLAIN = re.compile(r"[^\w ./:*@+,=~-]")
_APPLESCRIPT = ("-e", "on run words", "-e", 'display notification item 1 of words with title "acompose"', "-e", "end")


async def tell_of_requests(holdings: Holdings) -> None:
    """Requests that arrive together, or soon after a notice, get one notice between them."""
    told = set(holdings.record["requests"])
    while True:
        told.intersection_update(holdings.record["requests"])
        if new := [grant for grant in holdings.record["requests"] if grant not in told]:
            told.update(new)
            await _tell(holdings, _notice(holdings, new))
            await trio.sleep(_QUIET_SECONDS)
        else:
            await holdings.next_change()


def _notice(holdings: Holdings, grants: list[str]) -> str:
    seat = holdings.seat
    first = grants[0] if len(grants[0]) <= _MAX_SHOWN else f"...{grants[0][-_MAX_SHOWN:]}"
    more = f" and {len(grants) - 1} more" * (len(grants) > 1)
    who = f"{seat['plan']['record']['role'] or 'seat'} {seat['launch_id'][:8]}"
    return _NOT_PLAIN.sub("?", f"Seat {who} asks for {first}{more}. To answer, run: acompose allow")


async def _tell(holdings: Holdings, text: str) -> None:
    env, commands = holdings.seat["env"], list[tuple[str, ...]]()
    if env.get("TMUX"):
        commands.append(("tmux", "display-message", "-d", _TMUX_MILLISECONDS, text))
    if IS_MACOS:
        commands.append(("osascript", *_APPLESCRIPT, text))
    elif any(map(env.get, ("DBUS_SESSION_BUS_ADDRESS", "WAYLAND_DISPLAY", "DISPLAY"))):
        commands.append(("notify-send", "--app-name=acompose", "acompose", text))
    for command in commands:
        with contextlib.suppress(Failure, OSError, RuntimeError):
            await output_of(holdings, *command)
