"""`why`."""

import click

from supervisor.output import json_option, print_json, print_lines
from supervisor.planner.why import inquire
from supervisor.storage.recorder import Recorder


@click.command()
@click.argument("subject", metavar="PATH|HOST|$VARIABLE")
@click.option("--role", required=True, help="The seat's role.")
@click.option("--harness", default="shell", show_default=True, help="The seat's harness.")
@click.option("--sandbox", help="As for a launch.")
@click.option("--allow", multiple=True, help="As for a launch.")
@json_option
@click.pass_obj
def why_command(
    world: Recorder, subject: str, role: str, harness: str, sandbox: str | None, allow: tuple[str, ...], as_json: bool
) -> None:
    """\b
    Examples:
      acompose why ~/.ssh --role engineer
      acompose why github.com --role reviewer --harness claude
    """
    verdict = inquire(world, subject, role, harness, sandbox, allow)
    if as_json:
        print_json(verdict._asdict())
        return
    print_lines(f"{verdict.subject}: {verdict.access} ({verdict.reason})")
    if not verdict.enforced:
        print_lines(f"not enforced: {verdict.backend} cannot hold this here")
    if verdict.remedy:
        print_lines(f"to open it: {verdict.remedy}")
