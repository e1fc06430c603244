"""`trust`."""

import sys

import click

from policies.errors import Failure
from policies.world import World, abbreviate
from supervisor.config.files import config_files
from supervisor.config.index.servers import live_requests
from supervisor.config.trust import approve, revoke, trust_requests
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Approve without asking.")
@click.option("--revoke", "withdraw", is_flag=True, help="Withdraw every approval given to this checkout.")
@json_option
@click.pass_obj
def trust_command(world: World, yes: bool, withdraw: bool, as_json: bool) -> None:
    """Approval covers the content shown, and ends when that changes. Alone, --json only lists.

    \b
    Examples:
      acompose trust
      acompose trust --yes
    """
    if yes and withdraw:
        raise click.UsageError("--yes and --revoke contradict each other; pass one")
    found = config_files(world)
    if withdraw:
        revoke(world, found)
        if not as_json:
            print_lines("Approvals withdrawn")
            return
    requests = [*trust_requests(world, found), *live_requests(world, found)]
    pending = [request for request in requests if not request.trusted]
    if as_json:
        if yes and pending:
            approve(world, found, requests)
        print_json([{"kind": r.kind, "path": r.path, "trusted": r.trusted or yes, "lines": r.lines} for r in requests])
    elif not pending:
        print_lines("This checkout is trusted as it is" if requests else "Nothing here needs trust")
    else:
        for request in pending:
            print_lines(f"{request.kind} in {abbreviate(world, request.path)}:")
            print_lines(*(f"    {part}" for line in request.lines for part in line.splitlines()))
        if not (yes or sys.stdin.isatty()):
            raise Failure("nothing was trusted, as there is no terminal to ask on; review the above, then pass --yes")
        if not (yes or click.confirm("Trust this content?")):
            raise Failure("nothing was trusted")
        approve(world, found, requests)
        print_lines("Trusted")
