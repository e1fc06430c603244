"""Giving the user's answer to a running seat. It imports built-in modules only, since the seat is waiting."""

import os

from policies.errors import Failure, UsageError, cause_of
from supervisor.base import channel, environment
from supervisor.base.keeper_client import open_control
from supervisor.base.live_record import grants_held, read_summary
from supervisor.base.plans import working_directory
from supervisor.base.running_seats import descendants, sandboxed_seats
from supervisor.base.safe_paths import read_plain_file
from supervisor.base.terminal import printable, say, write
from supervisor.cli.asking import from_here, how_to_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from supervisor.base.messages import AnswerReply, SeatLabel

    Action = Literal["allow", "revoke", "decline"]


class NoSeat(Failure):
    pass


class SeveralSeats(UsageError):
    pass


def users_environment() -> dict[str, str]:
    """This is for a clear message. What stops a sandboxed seat is that it cannot read the key to a control socket."""
    env = environment.of_user()
    if env.get(environment.LAUNCH_ID) or env.get(environment.KEEPER):
        raise Failure("only the user can grant, in a terminal outside any seat; from here, use acompose ask")
    return env


def allow(words: list[str], named: str | None) -> int:
    env = users_environment()
    words = [from_here(word, env) for word in words]
    state = environment.state_of(env)
    seat = choose_seat(state, named, words, from_anywhere=is_in_no_repository(env))
    return int(not all([answer(state, seat, "allow", word) for word in words]))  # noqa: C419 (each is tried)


def title(seat: "SeatLabel") -> str:
    what = ", ".join(filter(None, (seat["role"], seat["harness"], os.path.basename(seat["workspace"]))))
    return f"{seat['launch_id'][:8]} ({what})"


def choose_seat(state: str, named: str | None, words: list[str], *, from_anywhere: bool = False) -> "SeatLabel":
    """With `from_anywhere`, any running seat fits if none is here and none has asked for one of the words."""
    seats = sandboxed_seats(state)
    if named is not None:
        fitting = [seat for seat in seats if named and seat["launch_id"].startswith(named.lower())]
        fitting = fitting or [seat for seat in seats if seat["parent_id"] and seat["workspace"].endswith(f"-{named}")]
        if not fitting:
            raise Failure(f"no sandboxed seat that is running has the id or name {named!r}; acompose ps lists them")
    else:
        asking = [seat for seat in seats if set(words) & set(_waiting(state, seat))]
        here = in_this_repository(seats)
        fitting = [seat for seat in asking if seat in here] or _topmost(here) or asking
        if from_anywhere and not fitting:
            fitting = _topmost(seats)
        if not fitting:
            raise NoSeat("no sandboxed seat is running in this repository; name one of acompose ps with --seat")
    if len(fitting) > 1:
        raise SeveralSeats(f"several seats fit: {', '.join(map(title, fitting))}; choose one with --seat")
    return fitting[0]


def holders_of(state: str, grant: str, repository: str) -> "list[SeatLabel]":
    """The repository's seats that hold it, less those that would lose it with their parent."""
    here = [seat for seat in sandboxed_seats(state) if seat["repository"] == repository]
    return _topmost([seat for seat in here if grant in grants_held(state, seat)])


def _topmost(seats: "list[SeatLabel]") -> "list[SeatLabel]":
    return [seat for seat in seats if seat["parent_id"] not in [each["launch_id"] for each in seats]]


def _waiting(state: str, seat: "SeatLabel") -> list[str]:
    summary = read_summary(state, seat["launch_id"])
    return summary["waiting"] if summary else []


def in_this_repository(seats: "list[SeatLabel]") -> "list[SeatLabel]":
    here = [f"{place}/" for place in _here()]
    around = [(place, seat) for seat in seats for place in (seat["workspace"], seat["repository"])]
    around = [(place, seat) for place, seat in around if any(each.startswith(f"{place}/") for each in here)]
    if not around:
        return []
    repository = max(around, key=lambda each: len(each[0]))[1]["repository"]
    return [seat for seat in seats if seat["repository"] == repository]


def is_in_no_repository(env: dict[str, str]) -> bool:
    """As in a terminal that was just opened. A home that is a checkout of dotfiles does not count."""
    return _checkout_around(working_directory()) in ("", os.path.realpath(environment.home_of(env)))


def _checkout_around(place: str) -> str:
    while place and not os.path.exists(f"{place}/.git"):
        place = place.rpartition("/")[0]
    return place


def _here() -> list[str]:
    """The working directory, and in a linked worktree the git directory, which lies in its repository."""
    top = _checkout_around(cwd := working_directory())
    pointer = os.fsdecode(read_plain_file(f"{top}/.git", 4096) or b"").removeprefix("gitdir:").strip()
    return [cwd, os.path.realpath(os.path.join(top, pointer))] if pointer else [cwd]


def answer(state: str, seat: "SeatLabel", action: "Action", word: str) -> bool:
    """Tell the seat, and then those that it started, which hold what it holds. Returns whether it all worked."""
    try:
        reply = _tell(state, seat, action, word)
    except Failure as error:
        say(cause_of(error))
        return False
    worked = _report(seat, action, reply)
    if reply["is_done"] and action != "decline" and not reply["grant"].startswith("port:"):
        for child in descendants(seat, sandboxed_seats(state)):
            try:
                if not (childs := _tell(state, child, action, reply["grant"]))["is_needless"]:
                    worked &= _report(child, action, childs)
            except Failure as error:
                say(f"seat {title(child)}: {cause_of(error)}")
                worked = False
    return worked


def _tell(state: str, seat: "SeatLabel", action: "Action", word: str) -> "AnswerReply":
    try:
        control = open_control(state, seat["launch_id"], "answer")
    except OSError as error:
        raise Failure(f"the keeper of seat {title(seat)} cannot be reached: {error.strerror}") from None
    try:
        reply: AnswerReply = channel.ask(control, {"action": action, "word": word})
        return reply
    finally:
        os.close(control)


def _report(seat: "SeatLabel", action: "Action", reply: "AnswerReply") -> bool:
    grant, who = reply["grant"], f"seat {title(seat)}"
    if reply["is_done"]:
        done = {"allow": f"allowed {grant} for", "revoke": f"revoked {grant} from", "decline": f"declined {grant} for"}
        write(1, f"{printable(f'{done[action]} {who}')}\n")
    elif not reply["obstacle"]:
        write(1, f"{printable(f'{grant} is open to {who} already')}\n")
    if script := reply.get("script"):  # an older keeper sends none
        write(1, f"{printable(f'its variables cannot change, so tell it to {how_to_use(script)}')}\n")
    if reply["obstacle"]:
        but = "warning: " if reply["is_done"] else f"cannot {action} {grant} for {who}: "
        say(but + reply["obstacle"])
    return not reply["obstacle"]
