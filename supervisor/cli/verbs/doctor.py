"""`doctor`."""

import click

from policies.errors import Failure, UsageError
from policies.world import World
from supervisor.base.environment import KEEPER
from supervisor.doctor.checks import run_checks
from supervisor.output import json_option, print_json, print_lines


@click.command()
@click.option("--verify", is_flag=True, help="Also try each harness on a mock model, and your servers in real seats.")
@click.option("--role", metavar="ROLE", help="With --verify: try all of this role's servers in its seat.")
@json_option
@click.pass_obj
def doctor_command(world: World, verify: bool, role: str | None, as_json: bool) -> None:
    """Exits 1 if a launch would be refused, or a trial fails.

    \b
    Example:
      acompose doctor --verify
    """
    if role and not verify:
        raise UsageError("--role goes with --verify")
    if world.variable(KEEPER):
        raise Failure("a sandbox hides what doctor checks; run this outside the seat, or here: agent-compose whoami")
    findings = run_checks(world, verify, role)
    failed = list(dict.fromkeys(check for check, finding in findings if finding.status == "fail"))
    if as_json:
        print_json({"ok": not failed, "findings": [{"check": check, **each._asdict()} for check, each in findings]})
    else:
        width = max(len(check) for check, _ in findings)
        for check, finding in findings:
            print_lines(f"{finding.status:4}  {check:{width}}  {finding.detail}")
            if finding.remedy:
                print_lines(f"{'':4}  {'':{width}}  fix: {finding.remedy}")
    if failed:
        raise Failure(f"a launch would be refused, or a seat would not work; fix: {', '.join(failed)}")
