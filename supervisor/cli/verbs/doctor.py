"""`doctor`."""

import click

from policies.errors import Failure
from policies.world import World
from supervisor.cli.output import json_option, print_json, print_lines
from supervisor.firstuse.checks import examine
from supervisor.handoff.environment import KEEPER


@click.command()
@click.option("--verify", is_flag=True, help="Also run each harness against a mock model, in a throwaway home.")
@json_option
@click.pass_obj
def command(world: World, verify: bool, as_json: bool) -> None:
    """Check this machine. Exits 1 if a launch would be refused.

    \b
    Example:
      acompose doctor --verify
    """
    if world.variable(KEEPER):
        raise Failure("a sandbox hides what doctor checks; run this outside the seat, or here: agent-compose whoami")
    findings = examine(world, verify)
    failed = list(dict.fromkeys(check for check, finding in findings if finding.status == "fail"))
    if as_json:
        print_json({"ok": not failed, "findings": [{"check": check, **each._asdict()} for check, each in findings]})
    else:
        width = max(len(check) for check, _ in findings)
        for check, finding in findings:
            print_lines(f"{finding.status:4}  {check:{width}}  {finding.detail}")
            if finding.remedy:
                print_lines(f"{'':4}  {'':{width}}  fix: {finding.remedy}")
    if failed == ["verify"]:
        raise Failure("a harness did not pass; see the verify lines")
    if failed:
        raise Failure(f"a launch would be refused; fix: {', '.join(failed)}")
