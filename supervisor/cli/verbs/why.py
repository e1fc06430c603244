"""`why`."""

import click

from policies.errors import UsageError
from supervisor.base.environment import LAUNCH_ID
from supervisor.cli.allowing import NoSeat, choose_seat
from supervisor.output import json_option, print_json, print_lines
from supervisor.planner.why import inquire_of_launch, inquire_of_seat
from supervisor.storage.recorder import Recorder


@click.command()
@click.argument("subject", metavar="PATH|HOST|$VARIABLE")
@click.option("--seat", "named", metavar="SEAT", help="A running seat. The default is this one, or this repository's.")
@click.option("--role", help="The role of a seat that is yet to be launched.")
@click.option("--harness", default="shell", show_default=True, help="The seat's harness.")
@click.option("--sandbox", help="As for a launch.")
@click.option("--allow", multiple=True, help="As for a launch.")
@json_option
@click.pass_obj
def why_command(
    world: Recorder,
    subject: str,
    named: str | None,
    role: str | None,
    harness: str,
    sandbox: str | None,
    allow: tuple[str, ...],
    as_json: bool,
) -> None:
    """\b
    Examples:
      acompose why ~/.ssh --role engineer
      acompose why github.com --role reviewer --harness claude
      acompose why ~/data --seat 3fa9
    """
    if role and named is None:
        verdict = inquire_of_launch(world, subject, role, harness, sandbox, allow)
    elif role or sandbox or allow:
        raise UsageError("give either --seat, or --role with the flags of a launch")
    else:
        try:
            seat = choose_seat(str(world.state), world.variable(LAUNCH_ID) if named is None else named, [])
        except NoSeat:
            raise UsageError("no sandboxed seat is running here; add --role ROLE to ask about a launch") from None
        verdict = inquire_of_seat(world, subject, seat)
    if as_json:
        print_json(verdict._asdict())
        return
    print_lines(f"{verdict.subject}: {verdict.access} ({verdict.reason})")
    if not verdict.enforced:
        print_lines(f"not enforced: {verdict.backend} cannot hold this here")
    if verdict.remedy:
        print_lines(f"to open it: {verdict.remedy}")
