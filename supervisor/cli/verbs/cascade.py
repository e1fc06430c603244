"""`cascade`."""

import click

from policies.errors import Failure, UsageError
from policies.roles.host_config import HostConfig, host_config_path, load_host_config
from policies.world import World
from supervisor.base.terminal import say
from supervisor.host.converge import converge, preview
from supervisor.host.outputs import Report
from supervisor.output import print_lines


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@click.option("--check", is_flag=True, help="The same, and exit 1 if anything would change or a source is missing.")
@click.pass_obj
def command(world: World, dry_run: bool, check: bool) -> None:
    """`compose` also links the skills.

    \b
    Example:
      acompose cascade --check
    """
    if dry_run and check:
        raise UsageError("--dry-run and --check do not go together; choose one")
    host = host_or_notice(world)
    if host is None:
        return
    if not (dry_run or check):
        print_report(converge(world, host, with_skills=False), verbose=False)
        return
    report = preview(world, host)
    print_lines(*(f"would {change}" for change in report.changes))
    print_report(report, verbose=False)
    if check and report.changes:
        raise Failure("drift: the host's instructions are out of date; run `acompose compose`")
    if check and report.missing:
        raise Failure(report.missing[0])


def host_or_notice(world: World) -> HostConfig | None:
    host = load_host_config(world)
    if host is None:
        print_lines(f"no host config at {host_config_path(world)}, so there is nothing to converge")
    return host


def print_report(report: Report, verbose: bool) -> None:
    say(*(f"warning: {warning}" for warning in report.warnings))
    print_lines(*(report.lines if verbose else report.lines[-1:]))
