"""`audit`, `audit summary`, `audit show` and `audit export`."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from policies.audit import EVENTS
from policies.errors import Failure, UsageError, unknown
from policies.world import World, abbreviate
from supervisor.audit import diagnostics, wording
from supervisor.audit.costs import Cost, costs_of
from supervisor.audit.moments import parse_moment
from supervisor.audit.reader import DamagedLines, Filter, follow, full_record, latest, launch_in
from supervisor.audit.scan import scan
from supervisor.audit.summary import summarize, total
from supervisor.audit.timeline import bars_of, records_of, spans_of
from supervisor.base.environment import KEEPER
from supervisor.base.terminal import say
from supervisor.output import json_option, option_group, print_json, print_lines, print_table

_SCREENFUL = 50
_FOLLOWED = 10
_TOP = 10
_GROUPS = ("role", "repository", "day")
_filter_options = option_group(
    click.option("--role", multiple=True, metavar="ROLE", help="Only this role. Repeatable."),
    click.option("--event", multiple=True, metavar="EVENT", help=f"Any of {', '.join(EVENTS)}. Repeatable."),
    click.option("--since", metavar="TIME", help="From this time on: 2h, yesterday, 14:30, 2026-03-01."),
    click.option("--until", metavar="TIME", help="Before this time. A day alone includes that day."),
    click.option("--degraded", is_flag=True, help="Only launches in which a step did not load."),
)


def _filter(
    role: tuple[str, ...], event: tuple[str, ...], since: str | None, until: str | None, degraded: bool
) -> Filter:
    now = datetime.now(UTC)
    wanted = Filter(
        roles=_names(role),
        events=_names(event),
        since=None if since is None else parse_moment(since, now),
        until=None if until is None else parse_moment(until, now, day_end=True),
        degraded=degraded,
    )
    for name in wanted.events:
        if name not in EVENTS:
            raise UsageError(unknown("event", name, EVENTS))
    if wanted.since and wanted.until and wanted.since >= wanted.until:
        raise UsageError(f"--since {since} is not before --until {until}; swap them")
    return wanted


def _names(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip().lower() for value in values for name in value.split(","))


@click.group(invoke_without_command=True)
@_filter_options
@click.option("-n", "--last", type=click.IntRange(0, 10_000), metavar="N", help="Only the last N records.")
@click.option(
    "--all", "everything", is_flag=True, help=f"Every record; a terminal otherwise gets the last {_SCREENFUL}."
)
@click.option("-f", "--follow", "following", is_flag=True, help="Go on printing records as they are written.")
@click.option("--json", "as_json", is_flag=True, help="Print the records themselves, one a line.")
@click.pass_context
def audit_command(
    context: click.Context, /, last: int | None, everything: bool, following: bool, as_json: bool, **filters: Any
) -> None:
    """\b
    Examples:
      acompose audit --role engineer --since yesterday
      acompose audit --event refused,network-denied --follow
      acompose audit show 3fa9
    """
    if verb := context.invoked_subcommand:
        if any(context.get_parameter_source(name) == ParameterSource.COMMANDLINE for name in context.params):
            raise UsageError(f"options go after `{verb}`; see: acompose audit {verb} --help")
        return
    world, wanted = context.obj, _filter(**filters)
    if everything and last is not None:
        raise UsageError("give --all or --last, not both")
    bounded = everything or last is not None or wanted.since
    render = wording.json_lines if as_json else wording.table_rows
    if following:
        if wanted.until:
            raise UsageError("--follow has no end, so it takes no --until")
        if problem := _unknown_role(world, wanted):
            say(f"warning: {problem}")
        with contextlib.suppress(KeyboardInterrupt):
            _print(
                (render([entry]) for entry in follow(world, wanted, DamagedLines(), last if bounded else _FOLLOWED)),
                as_json,
            )
        return
    output: Iterable[bytes]
    if last is not None:
        output = (render([entry]) for entry in latest(world, wanted, DamagedLines(), last))
    elif bounded or as_json or not sys.stdout.isatty():
        output = scan(world, wanted, DamagedLines(), render, skip_steps=not as_json)
    else:
        found = latest(world, wanted, DamagedLines(), _SCREENFUL + 1)
        output = [render(found[-_SCREENFUL:])]
        if len(found) > _SCREENFUL:
            say(f"these are the last {_SCREENFUL} records; --all shows every one")
    if not _print(output, as_json) and last != 0:
        _found_nothing(world, wanted)


def _print(output: Iterable[bytes], as_json: bool) -> bool:
    """Whether there was a record."""
    printed = False
    for rows in filter(None, output):
        if not (printed or as_json):
            click.echo(wording.HEADER)
        click.echo(rows, nl=False)
        printed = True
    return printed


def _found_nothing(world: World, wanted: Filter) -> None:
    if problem := _unknown_role(world, wanted):
        raise Failure(f"no record matches: {problem}")
    say("no record matches")


def _unknown_role(world: World, wanted: Filter) -> str | None:
    """The log also holds roles that are gone, so the roster only explains why nothing was found."""
    if not wanted.roles:
        return None
    from supervisor.roles.roster import current_roster

    try:
        slugs = [role.slug for role in current_roster(world).roles.values()]
    except Failure:
        return None
    return next((unknown("role", name, slugs) for name in wanted.roles if name not in slugs), None)


@audit_command.command()
@_filter_options
@json_option
@click.pass_obj
def summary(world: World, /, as_json: bool, **filters: Any) -> None:
    """Count the records, and add up what seats cost.

    They are counted by event, role, harness and cause.

    \b
    Example:
      acompose audit summary --since 7d
    """
    wanted, damage = _filter(**filters), DamagedLines()
    counts = total(scan(world, wanted, damage, summarize, skip_steps=True))
    seats = sorted(counts.seats.items(), key=lambda item: -item[1].launches)
    costs = costs_of(str(world.state), wanted)
    first, last = counts.period or (None, None)
    if not counts.period:
        _found_nothing(world, wanted)
    if as_json:
        tallies = {
            name: dict(value.most_common()) for name, value in vars(counts).items() if isinstance(value, Counter)
        }
        rows = [{"role": role, "harness": harness, **asdict(usage)} for (role, harness), usage in seats]
        totals = {"records": counts.events.total(), "damaged": damage.count, "first": first, "last": last}
        spent: dict[str, object] = {
            f"by_{name}": [{name: key, **asdict(each)} for key, each in sorted(costs[name].items())] for name in _GROUPS
        }
        print_json(totals | tallies | {"seats": rows, "cost": asdict(costs["total"][""]) | spent})
        return
    if first and last:
        period = f"{wording.local_time(first)} to {wording.local_time(last)}"
        print_lines(f"Records: {counts.events.total():,}, from {period}", f"Events: {_counted(counts.events)}")
    if seats:
        print_lines("")
        print_table(
            ("ROLE", "HARNESS", "LAUNCHES", "WARM", "DEGRADED", "REFUSED", "EXITS", "FAILED", "TIME"),
            (
                (
                    *(name or "-" for name in names),
                    *(f"{n:,}" for n in (use.launches, use.warm, use.degraded, use.refused, use.exits, use.failed)),
                    wording.duration(use.duration_ms / 1000),
                )
                for names, use in seats
            ),
        )
    if costs["total"]:
        _print_costs(world, costs)
    causes = {
        "Did not load": _counted(counts.degraded_steps),
        "Refused by": _counted(counts.refusing_steps),
        "Denied": _counted(counts.denied_destinations),
        "Tool calls": _counted(counts.tool_calls),
        "Their outcomes": _counted(counts.call_outcomes),
        "Servers that failed": _counted(counts.server_failures),
        "Damaged lines": f"{damage.count:,}" if damage.count else "",
    }
    if lines := [f"{title}: {text}" for title, text in causes.items() if text]:
        print_lines("", *lines)


def _print_costs(world: World, costs: dict[str, dict[str, Cost]]) -> None:
    def dollars(each: Cost) -> str:
        known = wording.cost(each.dollars) if each.unknown < each.seats else ""
        return " and ".join(filter(None, (known, f"{each.unknown:,} unknown" if each.unknown else "")))

    for name in _GROUPS:
        groups = sorted(costs[name].items(), key=lambda item: item[0] if name == "day" else -item[1].dollars)
        labels = [abbreviate(world, Path(key)) if name == "repository" else key for key, _ in groups]
        print_lines("")
        print_table(
            (name.upper(), "SEATS", "TOKENS", "COST"),
            (
                (label, f"{each.seats:,}", wording.token_total(each.tokens), dollars(each))
                for label, (_, each) in zip(labels, groups, strict=True)
            ),
        )
    print_lines("", f"Cost at list prices: {dollars(costs['total'][''])}")


def _counted(counts: Counter[str]) -> str:
    shown = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_TOP))
    return shown + (f" and {len(counts) - _TOP:,} more" if len(counts) > _TOP else "")


@audit_command.command()
@click.argument("launch_id", metavar="ID")
@json_option
@click.pass_obj
def show(world: World, launch_id: str, as_json: bool) -> None:
    """Show one launch: its steps, saved files and diagnostics.

    The start of an id is enough.

    \b
    Example:
      acompose audit show 3fa9
    """
    if not launch_id.strip():
        raise UsageError("the id is empty; `acompose audit` lists them")
    from supervisor.planner.saved_places import saved_by

    entries = records_of(world, launch_id.strip().lower(), DamagedLines())
    outline, line = entries[0]
    launch = launch_in(line)
    if not full_record(line):
        say("warning: the first record does not match the schema, so it is shown only in part")
    spans = spans_of(launch) if launch else []
    logged = diagnostics.read(world.state, outline["launch_id"])
    saved = saved_by(world, outline["launch_id"], launch["home"] if launch else None)
    if as_json:
        timeline = [{**span.step, "start_ms": span.start_ms} for span in spans]
        found = [json.loads(line) for _, line in entries]
        shown = {"launch_id": outline["launch_id"], "timeline": timeline, "records": found, "diagnostics": logged}
        print_json(shown | {"saved": [asdict(place) for place in saved]})
        return
    if launch:
        print_lines(*(f"{title:<14}{text}" for title, text in wording.facts_of(launch).items() if text), "")
        print_table(
            ("STEP", "OUTCOME", "START", "MS", "TIMELINE"),
            (
                (span.step["name"], span.step["outcome"], "-", "-", "from the stored plan")
                if span.start_ms is None
                else (
                    span.step["name"],
                    span.step["outcome"],
                    f"{span.start_ms:.1f}",
                    f"{span.step['duration_ms']:.1f}",
                    bar,
                )
                for span, bar in zip(spans, bars_of(spans), strict=True)
            ),
        )
        print_lines(*("{name} {outcome}: {reason}".format_map(step) for step in launch["steps"] if step["reason"]), "")
    _print([wording.table_rows(entries)], as_json=False)
    for place in saved:
        more = [f"  and {place.count - len(place.files):,} more"] * (place.count > len(place.files))
        print_lines("", f"Saved files, {place.kept}", *(f"  {path}" for path in place.files), *more)
    if not saved and any(each.get("saved_files") for each, _ in entries):
        print_lines(
            "", "Its saved files are hidden from seats." if world.variable(KEEPER) else "Its saved files are gone."
        )
    if logged:
        print_lines("", "Diagnostics", *(line for entry in logged for line in diagnostics.as_lines(entry)))


@audit_command.command("export")
@click.option("--endpoint", metavar="URL", help="The collector. Default: OTEL_EXPORTER_OTLP_[LOGS_]ENDPOINT.")
@json_option
@click.pass_obj
def export_records(world: World, endpoint: str | None, as_json: bool) -> int:
    """Send new records to an OpenTelemetry collector.

    They go as OTLP logs over HTTP.

    \b
    Example:
      acompose audit export --endpoint http://localhost:4318
    """
    from supervisor.audit.collector import endpoint_of
    from supervisor.audit.export import export

    damage = DamagedLines()
    outcome = export(world, endpoint_of(world, endpoint), damage)
    if as_json:
        print_json(asdict(outcome) | {"damaged": damage.count})
    else:
        print_lines(f"sent {outcome.sent:,} record{'' if outcome.sent == 1 else 's'} to {outcome.endpoint}")
    return 1 if outcome.rejected else 0
