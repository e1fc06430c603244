"""`trust`."""

import sys
from collections.abc import Callable, Sequence

import click

from policies.errors import Failure
from policies.world import World, abbreviate
from supervisor.base.environment import KEEPER
from supervisor.config.files import config_files
from supervisor.config.git_doubts import Doubted, doubted_here
from supervisor.config.git_trust import Waiting, waiting_here
from supervisor.config.index.servers import live_requests
from supervisor.config.team_trust import WaitingServer, waiting_servers
from supervisor.config.trust import TrustRequest, approve, revoke, trust_requests
from supervisor.output import json_option, print_json, print_lines
from supervisor.storage.recorder import Recorder


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Approve without asking.")
@click.option("--revoke", "withdraw", is_flag=True, help="Withdraw every approval given to this checkout.")
@click.option("--discard", is_flag=True, help="Drop the git hooks and settings that seats left waiting.")
@json_option
@click.pass_obj
def trust_command(world: Recorder, yes: bool, withdraw: bool, discard: bool, as_json: bool) -> None:
    """Approval covers the content shown, and ends when that changes. Alone, --json only lists.
    Git hooks and settings that seats installed reach your own git only when you approve them here.
    Your org's MCP servers wait here too, and are approved for the whole machine.

    \b
    Examples:
      acompose trust
      acompose trust --yes
      acompose trust --discard
    """
    if yes and withdraw:
        raise click.UsageError("--yes and --revoke contradict each other; pass one")
    if yes and discard:
        raise click.UsageError("--yes and --discard contradict each other; pass one")
    if world.variable(KEEPER) and not as_json:
        print_lines("The git hooks and settings that wait for the user show only outside a seat")
    found, waiting = config_files(world), waiting_here(world)
    if discard:
        for each in waiting:
            each.discard()
        if not as_json:
            print_lines("Discarded what seats left waiting" if waiting else "Seats left nothing waiting here")
        waiting = []
    if withdraw:
        revoke(world, found)
        if not as_json:
            print_lines("Approvals withdrawn")
    if (withdraw or discard) and not as_json:
        return
    requests = [*trust_requests(world, found), *live_requests(world, found)]
    apart: list[Waiting | Doubted | WaitingServer] = [*waiting, *doubted_here(world), *waiting_servers(world)]
    # Each has a question of its own, so that a yes to the checkout's files need not let a seat's hook in.
    questions = [(each.approve, [each.request()]) for each in apart]
    if pending := [request for request in requests if not request.trusted]:
        questions.insert(0, (lambda: approve(world, found, requests), pending))
    if as_json:
        listed = [*requests, *(each.request() for each in apart)]
        for give, _ in questions if yes else ():
            give()
        print_json([{"kind": r.kind, "path": r.path, "trusted": r.trusted or yes, "lines": r.lines} for r in listed])
    elif not questions:
        print_lines("This checkout is trusted as it is" if requests else "Nothing here needs trust")
    else:
        _ask(world, questions, yes)


def _ask(world: World, questions: Sequence[tuple[Callable[[], None], list[TrustRequest]]], yes: bool) -> None:
    given = 0
    for give, requests in questions:
        for request in requests:
            print_lines(f"{request.kind} in {abbreviate(world, request.path)}:")
            print_lines(*(f"    {part}" for line in request.lines for part in line.splitlines()))
        if yes or (sys.stdin.isatty() and click.confirm("Trust this content?")):
            give()
            given += 1
    if not (yes or sys.stdin.isatty()):
        raise Failure("nothing was trusted, as there is no terminal to ask on; review the above, then pass --yes")
    if not given:
        raise Failure("nothing was trusted")
    print_lines("Trusted" if given == len(questions) else "Trusted in part")
