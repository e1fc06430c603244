"""`land`."""

import os
import shlex
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from policies.config.usage_limits import amounts_typed
from policies.errors import Failure, UsageError, unknown
from supervisor.audit.wording import cost, duration
from supervisor.base.environment import KEEPER
from supervisor.base.terminal import say
from supervisor.dispatch.admission import DEFAULT_ROLE
from supervisor.dispatch.repository import repository_of
from supervisor.landing.candidates import Candidate, contests_for, lasting_checkout, task_of
from supervisor.landing.landing import Landing, LandingOptions
from supervisor.landing.trial import only_landing
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

_SMALLEST = "smallest"
_SHOWN_LINES = 15
_HEADER = ("NAME", "STATE", "TESTS", "COMMITS", "FILES", "LINES", "TIME", "COST")


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--pick", "picks", multiple=True, metavar="NAME", help="The attempt to land, or `smallest` green one.")
@click.option("--into", metavar="BRANCH", help="Where it lands. The default is the branch that it started from.")
@click.option("--send-back", is_flag=True, help="If nothing can land, tell each child why, so that it goes on.")
@click.option("--only-commits", is_flag=True, help="Leave out what the child did not commit.")
@click.option("--no-gate", is_flag=True, help="Merge without testing.")
@click.option("--keep", is_flag=True, help="Remove no worktree and no branch.")
@click.option("--yes", is_flag=True, help="Also land changes to files that can run later, such as hooks and config.")
@click.option("--role", default=DEFAULT_ROLE, show_default=True, help="The role whose sandbox the gate runs in.")
@click.option("--allow", multiple=True, metavar="WHAT", help="A grant for the gate, as for a launch.")
@click.option("--minutes", metavar="N", help="Stop the gate after this long.")
@click.option("--dry-run", is_flag=True, help="Merge and test in the scratch worktree, and land nothing.")
@json_option
@click.pass_obj
def land_command(world: Recorder, /, names: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """The merge is made in a scratch worktree, where commands.gate (else commands.test) runs in a sandbox. A conflict
    or a red test changes nothing. The name of a task with several attempts compares them, lands one and discards the
    others into checkpoints.

    \b
    Examples:
      acompose land issue-42
      acompose land issue-42 --send-back
      acompose land parser --pick parser-2
    """
    if world.variable(KEEPER):
        raise Failure("a sandboxed seat cannot land; run this outside it, or git merge the child's branch here")
    if flags["dry_run"] and flags["send_back"]:
        raise UsageError("--dry-run changes nothing, so it cannot go with --send-back")
    options = LandingOptions(
        flags["into"], None if flags["no_gate"] else _gate_seat(world, flags), flags["only_commits"]
    )
    repository = repository_of(world)
    contests = contests_for(world, repository, names)
    everyone = [each for contest in contests for each in contest]
    for pick in set(flags["picks"]) - {_SMALLEST, *(each.name for each in everyone)}:
        raise UsageError(unknown("attempt", pick, [_SMALLEST, *(each.name for each in everyone)]))
    world = Recorder(world.env, lasting_checkout(world, repository, everyone))
    repository = repository_of(world)
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the scratch worktree is removed
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with only_landing(world, repository):
            outcomes = [_land(Landing(world, repository, each, options), flags, as_json) for each in contests]
    finally:
        if as_json:
            print_json(list(map(_as_data, everyone)))
    sys.exit(0 if all(outcomes) else 1)


def _gate_seat(world: Recorder, flags: dict[str, Any]) -> "Invocation":
    from supervisor.sandbox.resolution import canonical_grant

    limits = {} if flags["minutes"] is None else {"minutes": flags["minutes"]}
    amounts_typed(limits)
    grants = tuple(canonical_grant(world, world.cwd, word) for word in flags["allow"])
    return {"form": "role", "role": flags["role"], "allow": grants, "limits": limits}


def _land(landing: Landing, flags: dict[str, Any], as_json: bool) -> bool:
    """Whether the task has landed, or in a dry run could."""
    contest, show = landing.contest, say if as_json else print_lines
    picked = _picked(contest, flags["picks"])
    landing.try_all(picked)
    if len(contest) > 1 and not as_json:
        print_table(_HEADER, map(_row, contest))
    if flags["dry_run"]:
        for each in [picked] if picked else contest:
            _explain(each, flags) if each.problem else show(f"{each.name} can land on {landing.base.branch}")
        return any(each.can_land for each in contest)
    can_ask = not as_json and os.isatty(0) and os.isatty(1)
    winner = picked or _best(contest, flags["picks"], can_ask)
    if winner:
        landing.land(winner, partial(_is_accepted, base=landing.base.branch, is_given=flags["yes"], can_ask=can_ask))
    if winner and winner.fate == "landed":
        tested = "the gate passed" if winner.verdict == "passed" else "it was not tested"
        show(f"Landed {winner.name} on {landing.base.branch} as {winner.merge[:10]}; {tested}")
        if winner.verdict == "untested" and not flags["no_gate"]:
            say("warning: no gate ran; name one with: acompose config set commands.test COMMAND")
        show(*([] if flags["keep"] else landing.clean_up()))
        return True
    for each in [winner] if winner else [] if any(each.can_land for each in contest) else contest:
        if not each.can_land:
            _explain(each, flags)
            if flags["send_back"]:
                landing.send_back(each)
                show(f"Sent {each.name} back; to go on: acompose wait {shlex.quote(each.name)}")
    return False


def _picked(contest: Sequence[Candidate], picks: Sequence[str]) -> Candidate | None:
    picked = [each for each in contest if each.name in picks or len(contest) == 1]
    if len(picked) > 1:
        raise UsageError(f"only one attempt at {task_of(picked[0])} can land; give --pick once for it")
    return next(iter(picked), None)


def _best(contest: Sequence[Candidate], picks: Sequence[str], can_ask: bool) -> Candidate | None:
    green = sorted((each for each in contest if each.can_land), key=lambda each: each.added + each.removed)
    if not green:
        return None
    if can_ask and _SMALLEST not in picks:
        by_ending = {each.name.removeprefix(f"{task_of(each)}-"): each for each in contest if each.can_land}
        choices = click.Choice([*by_ending, "none"])
        return by_ending.get(click.prompt("Land which attempt, and discard the others", type=choices))
    if _SMALLEST in picks or (len(green) == 1 and green[0].verdict == "passed"):
        return green[0]
    say(
        f"nothing was changed; choose with --pick {_SMALLEST}, or --pick and one of: {', '.join(x.name for x in green)}"
    )
    return None


def _is_accepted(each: Candidate, base: str, is_given: bool, can_ask: bool) -> bool:
    if not each.runs_later:
        return True
    say(*(f"{each.name} changes {path}: {why}" for path, why in each.runs_later.items()))
    if is_given or (can_ask and click.confirm("Those can take effect outside any sandbox. Land it?")):
        return True
    say(f"nothing was changed; review it with git diff {shlex.quote(base)}...{each.tip[:10]}, and land with --yes")
    return False


def _explain(each: Candidate, flags: dict[str, Any]) -> None:
    name = shlex.quote(each.name)
    remedy = {
        "uncommitted": "commit it, or land with --only-commits or --send-back",
        "empty": f"see acompose logs {name}, or remove it with acompose worktree remove {name}",
    }.get(each.verdict or "", f"mend it in {each.worktree.path}, or land with --send-back")
    say(*(f"  | {line.expandtabs()}" for line in each.output.splitlines()[-_SHOWN_LINES:]))
    say(*([f"all that the gate printed is in {each.log}"] if each.log else []))
    say(f"{each.name} {each.problem}" + ("" if flags["send_back"] else f"; {remedy}"))


def _row(each: Candidate) -> tuple[object, ...]:
    seconds = "-" if each.seconds is None else duration(each.seconds)
    lines = f"+{each.added} -{each.removed}"
    standing = each.state or "-", each.verdict or "-"
    return each.name, *standing, each.commits, each.files, lines, seconds, cost(each.dollars)


def _as_data(each: Candidate) -> dict[str, object]:
    copied = ("state", "verdict", "fate", "commits", "files", "added", "removed", "seconds", "dollars", "runs_later")
    return {
        "name": each.name,
        "branch": each.record.branch,
        **{name: getattr(each, name) for name in copied},
        "problem": each.problem or None,
        "commit": each.merge or None,
        "log": None if each.fate == "discarded" else each.log,
    }
