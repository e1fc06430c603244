"""`cascade`, and `compose` without a command. The hand-off takes every well-formed `compose ... -- COMMAND`."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from policies.errors import Failure, UsageError
from policies.roles.host_config import HostConfig, host_config_path, load_host_config
from policies.world import World, expand
from supervisor.base.terminal import color_depth, say
from supervisor.output import print_lines

if TYPE_CHECKING:
    from supervisor.host.outputs import Report


@click.command()
@click.argument("words", metavar="[REQUEST] [-- COMMAND...]", nargs=-1)
@click.option("--out", metavar="DIR", help="Keep the bundle in DIR instead of the cache.")
@click.option("--explain", is_flag=True, help="Print every decision, with its reason.")
@click.option("--layout", metavar="NAME", help="With a command: whose load points to fill, such as claude or codex.")
@click.option("--target", metavar="DIR", help="With a command: where to project. Default: the working directory.")
@click.option("--reapply", is_flag=True, help="Without a request: write every output and link again.")
@click.option("--verbose", is_flag=True, help="Without a request: list every source, output and link.")
@click.pass_obj
def compose_command(
    world: World,
    words: tuple[str, ...],
    out: str | None,
    explain: bool,
    layout: str | None,
    target: str | None,
    reapply: bool,
    verbose: bool,
) -> None:
    """\b
    Examples:
      acompose compose                     bring global instructions and skills up to date
      acompose compose -- claude           the same, then run claude
      acompose compose agent.kdl --explain
      acompose compose agent.kdl --layout codex --target . -- codex
    """
    if layout is not None or target is not None:
        flag = "--target" if layout is None else "--layout"
        raise UsageError(f"{flag} needs a request and a command, as in: compose agent.kdl --layout claude -- claude")
    if len(words) > 1:
        raise UsageError(f"compose takes one request, not also {words[1]!r}; a command goes after --layout NAME --")
    if words and (reapply or verbose):
        raise UsageError(f"{'--reapply' if reapply else '--verbose'} is for the host; remove it or the request")
    if not words and (out is not None or explain):
        raise UsageError(f"{'--explain' if explain else '--out'} needs a request, as in: compose agent.kdl --explain")
    if words:
        _compose(world, expand(world, words[0], world.cwd), expand(world, out, world.cwd) if out else None, explain)
    else:
        _converge(world, reapply, verbose)


def _converge(world: World, reapply: bool, verbose: bool) -> None:
    from supervisor.host.converge import converge

    if host := _host_or_notice(world):
        _print_report(converge(world, host, reapply=reapply), verbose)


def _compose(world: World, path: Path, out: Path | None, explain: bool) -> None:
    from supervisor.planner.collection import keep
    from supervisor.roles.bundles import build_bundle
    from supervisor.roles.card import boundary_row, identity_card
    from supervisor.roles.manifests import TRACE, Trace, read_document
    from supervisor.roles.request import read_request, request_composition, request_person
    from supervisor.roles.roster import load_roster

    request = read_request(world, path)
    roster = load_roster(world, request_person(world, request, load_host_config(world)))
    composition, warnings = request_composition(world, request, roster)
    bundle = build_bundle(world, roster, composition, out)
    keep(world, bundle.directory)
    say(*(f"warning: {warning}" for warning in (*warnings, *bundle.warnings)))
    decisions = read_document(world, bundle.directory, Trace).decisions
    outcomes = Counter(each.outcome for each in decisions)
    color = color_depth(dict(os.environ)) if os.isatty(1) else "none"
    boundaries = boundary_row(roster.duties_of(roster.role(composition.role), composition.boundary_omit))
    click.echo(identity_card(bundle.identity, "", [boundaries], color), nl=False)
    print_lines(
        f"bundle {bundle.directory.name} ({'reused' if bundle.reused else 'new'})",
        f"sources: {', '.join(bundle.sources)}",
        f"decisions: {', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}",
        f"path: {bundle.directory}",
        f"trace: {bundle.directory / TRACE}",
    )
    if explain:
        print_lines(*(f"  {each.outcome:<9} {each.subject} ({each.source}): {each.reason}" for each in decisions))


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@click.option("--check", is_flag=True, help="The same, and exit 1 if anything would change or a source is missing.")
@click.pass_obj
def cascade_command(world: World, dry_run: bool, check: bool) -> None:
    """`compose` also links the skills.

    \b
    Example:
      acompose cascade --check
    """
    from supervisor.host.converge import converge, preview

    if dry_run and check:
        raise UsageError("--dry-run and --check do not go together; choose one")
    host = _host_or_notice(world)
    if host is None:
        return
    if not (dry_run or check):
        _print_report(converge(world, host, with_skills=False), verbose=False)
        return
    report = preview(world, host)
    print_lines(*(f"would {change}" for change in report.changes))
    _print_report(report, verbose=False)
    if check and report.changes:
        raise Failure("drift: the host's instructions are out of date; run `acompose compose`")
    if check and report.missing:
        raise Failure(report.missing[0])


def _host_or_notice(world: World) -> HostConfig | None:
    host = load_host_config(world)
    if host is None:
        print_lines(f"no host config at {host_config_path(world)}, so there is nothing to converge")
    return host


def _print_report(report: "Report", verbose: bool) -> None:
    say(*(f"warning: {warning}" for warning in report.warnings))
    print_lines(*(report.lines if verbose else report.lines[-1:]))
