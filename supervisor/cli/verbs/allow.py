"""`allow` and `ask`. `cli.allowing` and `cli.asking` talk to the keeper."""

import os
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from policies.errors import Failure, UsageError
from policies.world import abbreviate, workspace_of
from supervisor.base.live_record import read_live_record
from supervisor.base.running_seats import sandboxed_seats
from supervisor.base.terminal import say
from supervisor.cli import allowing, asking
from supervisor.output import json_option, print_json, print_lines
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.live_record import GrantRequest
    from supervisor.base.messages import SeatLabel

_ANSWERS = {"y": "yes", "r": "yes, and remember it", "n": "no", "l": "later"}


@click.command()
@click.argument("words", nargs=-1, metavar="[WHAT]...")
@click.option("--seat", "named", metavar="SEAT", help="The start of a launch id, or a child's name.")
@click.option("--remember", is_flag=True, help="Also give it to this repository's later seats. Alone, list those.")
@click.option("--revoke", is_flag=True, help="Close it again, and forget it if it was remembered.")
@click.option("--decline", is_flag=True, help="Say no to a request.")
@json_option
@click.pass_obj
def allow_command(
    world: Recorder,
    words: tuple[str, ...],
    named: str | None,
    remember: bool,
    revoke: bool,
    decline: bool,
    as_json: bool,
) -> int:
    """WHAT is any word that --allow takes. With none, list what seats have asked for, and take answers.

    \b
    Examples:
      acompose allow ~/data net:pypi.org
      acompose allow --remember port:3000
      acompose allow --revoke ~/data --seat 3fa9
    """
    env = allowing.users_environment()
    if remember + revoke + decline > 1:
        raise UsageError("give only one of --remember, --revoke and --decline")
    if words and as_json:
        raise UsageError("--json goes with the list, so leave out WHAT")
    if not words and (revoke or decline):
        raise UsageError("name what to close, as in: acompose allow --revoke ~/data")
    if not words:
        return _list_remembered(world, as_json) if remember else _list_requests(world, named, as_json)

    grants, state = [asking.from_here(word, env) for word in words], str(world.state)
    if revoke:
        return _revoke(world, named, grants)
    try:
        from_anywhere = not remember and allowing.is_in_no_repository(env)
        seat = allowing.choose_seat(state, named, grants, from_anywhere=from_anywhere)
    except allowing.NoSeat:
        if remember:
            return _remember(world, None, grants)
        raise
    except allowing.SeveralSeats:
        if named is not None or not remember:
            raise
        _remember(world, None, grants)
        say("several seats are running, and none was given it; to give it to one, add --seat")
        return 0
    if remember:
        _remember(world, seat, grants)
    worked = [allowing.answer(state, seat, "decline" if decline else "allow", grant) for grant in grants]
    return int(not all(worked))


def _revoke(world: Recorder, named: str | None, words: list[str]) -> int:
    """Without a name, from each of this repository's seats that holds the grant."""
    from supervisor.sandbox.resolution import canonical_grant

    state = str(world.state)
    chosen = None if named is None else allowing.choose_seat(state, named, [])
    nearest = chosen or next(iter(allowing.in_this_repository(sandboxed_seats(state))), None)
    repository = str(_repository(world, nearest))
    grants = [canonical_grant(world, world.cwd, word) for word in words]
    forgotten, worked = _forget(world, nearest, grants), True
    for grant in grants:
        holders = allowing.holders_of(state, grant, repository)
        seats = [chosen] if chosen else holders
        if not seats and grant not in forgotten:
            seats = _only_seat(world, grant)
        for seat in seats:
            worked &= allowing.answer(state, seat, "revoke", grant)
        for other in holders if grant in forgotten else ():
            if other not in seats:
                say(f"warning: seat {allowing.title(other)} still holds {grant}; without --seat, every seat loses it")
        worked &= bool(seats) or grant in forgotten
    return int(not worked)


def _only_seat(world: Recorder, grant: str) -> "list[SeatLabel]":
    """For a grant that no seat here holds by that name. Its keeper can say what the seat holds instead."""
    try:
        return [allowing.choose_seat(str(world.state), None, [], from_anywhere=allowing.is_in_no_repository(world.env))]
    except allowing.SeveralSeats:
        say(f"no seat of this repository holds {grant}; name one of acompose ps with --seat")
    except allowing.NoSeat as error:
        say(str(error))
    return []


def _list_requests(world: Recorder, named: str | None, as_json: bool) -> int:
    from supervisor.audit.wording import duration

    state = str(world.state)
    seats = sandboxed_seats(state) if named is None else [allowing.choose_seat(state, named, [])]
    waiting = [
        (seat, grant, request)
        for seat in seats
        for grant, request in read_live_record(state, seat["launch_id"])["requests"].items()
    ]
    if as_json:
        keys = ("launch_id", "role", "harness", "workspace")
        print_json(
            [{**{key: dict(seat)[key] for key in keys}, "grant": grant, **each} for seat, grant, each in waiting]
        )
        return 0
    if not waiting:
        print_lines("no seat has asked for anything")
    worked = True
    for seat, grant, request in waiting:
        ago = duration(max(0, time.time() - request["asked_at"]))
        print_lines(f"Seat {allowing.title(seat)} asked {ago} ago for {grant}", *_details(grant, request))
        if os.isatty(0) and os.isatty(1):
            worked &= _take_answer(world, seat, grant)
        elif not request["obstacle"]:
            print_lines(f"  to allow it: acompose allow {shlex.quote(grant)} --seat {seat['launch_id'][:8]}")
    return int(not worked)


def _details(grant: str, request: "GrantRequest") -> list[str]:
    """Our words come before the seat's, which could pass for ours."""
    from policies.sandbox.grants import GRANTS

    lines = []
    if path := request["real_path"]:
        access = "read" if grant.startswith("read:") else "read, change and delete"
        lines.append(f"  it could {access} {path}{' and all in it' if os.path.isdir(path) else ''}")
        if uncovers := request.get("uncovers"):  # an older keeper stores none
            lines.append(f"  that opens what is hidden on purpose: {uncovers}")
    elif known := GRANTS.get(grant):
        lines.append(f"  that opens {known.what}{', which is a way out of the sandbox' * known.leaves_sandbox}")
    if request["obstacle"]:
        lines.append(f"  but {request['obstacle']}")
    return [*lines, f"  because {request['why']}" if request["is_automatic"] else f"  it says: {request['why']!r}"]


def _take_answer(world: Recorder, seat: "SeatLabel", grant: str) -> bool:
    legend = "; ".join(f"{key}: {meaning}" for key, meaning in _ANSWERS.items())
    choices = click.Choice(list(_ANSWERS), case_sensitive=False)
    key = click.prompt(f"  Allow it? ({legend})", type=choices, default="l", show_choices=False)
    if key == "l":
        return True
    if key == "r":
        _remember(world, seat, [grant])
    return allowing.answer(str(world.state), seat, "decline" if key == "n" else "allow", grant)


def _repository(world: Recorder, seat: "SeatLabel | None") -> Path:
    from supervisor.sandbox.real_paths import RealPaths
    from supervisor.sandbox.resolution import repository_of

    return Path(seat["repository"]) if seat else repository_of(world, RealPaths(world), workspace_of(world))


def _remember(world: Recorder, seat: "SeatLabel | None", words: list[str]) -> int:
    """Each is first tried as a flag, since one that a launch refuses would stop all of the repository's."""
    from supervisor.planner.why import check_grants
    from supervisor.roles.roster import current_roster
    from supervisor.sandbox.remembered_grants import remember
    from supervisor.sandbox.resolution import canonical_grant

    there = Recorder(world.env, Path(seat["workspace"])) if seat else world
    grants = [canonical_grant(world, world.cwd, word) for word in words]
    asked = read_live_record(str(world.state), seat["launch_id"])["requests"] if seat else {}
    for grant in (grant for grant in grants if grant in asked):
        if (path := asked[grant]["real_path"]) not in (None, os.path.realpath(grant.removeprefix("read:"))):
            raise Failure(f"{grant} no longer leads to {path}, as it did when the seat asked; name the real path")
    role = (seat and seat["role"]) or next(iter(current_roster(there).roles))
    check_grants(there, role, tuple(grants))
    repository = _repository(world, seat)
    remember(world, repository, grants)
    print_lines(f"remembered for {abbreviate(world, repository)}: {', '.join(grants)}")
    return 0


def _forget(world: Recorder, seat: "SeatLabel | None", grants: list[str]) -> list[str]:
    from supervisor.sandbox.remembered_grants import remember

    repository = _repository(world, seat)
    forgotten = remember(world, repository, grants, forget=True)
    if forgotten:
        print_lines(f"forgotten for {abbreviate(world, repository)}: {', '.join(forgotten)}")
    return forgotten


def _list_remembered(world: Recorder, as_json: bool) -> int:
    from supervisor.sandbox.remembered_grants import remembered_for

    grants = remembered_for(world, repository := _repository(world, None))
    if as_json:
        print_json(grants)
    else:
        print_lines(*grants or [f"nothing is remembered for {abbreviate(world, repository)}"])
    return 0


@click.command()
@click.argument("word", metavar="WHAT")
@click.option("--why", required=True, metavar="TEXT", help="The reason, which the user will read.")
@click.option("--wait", "waits", is_flag=True, help="Wait for the answer, and fail unless it is yes.")
def ask_command(word: str, why: str, waits: bool) -> int:
    """WHAT is any word that --allow takes. Asking again files nothing new.

    \b
    Example:
      acompose ask ~/data --why 'the fixtures are there' --wait
    """
    return asking.ask(word, why, waits)
