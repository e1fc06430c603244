"""`config pull` and `config push`."""

from typing import TYPE_CHECKING, Any

import click

from policies.config.explanation import as_text
from policies.config.merge import ConfigDifference, Side
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.config_verbs._scope import note_trust
from supervisor.output import json_option, option_group, print_json, print_lines

if TYPE_CHECKING:
    from supervisor.sync.exchange import SyncResult

_LINES_SHOWN = 20
sync_options = option_group(
    click.option("--server", metavar="URL", help="The server. It is remembered for next time."),
    click.option("--login", is_flag=True, help="Read a new token from the terminal or stdin, and keep it."),
    click.option("--prefer", type=click.Choice(["local", "server"]), help="The side that wins each conflict."),
    click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing."),
    json_option,
)


def _sync(
    world: World, *, push: bool, server: str | None, login: bool, prefer: Side | None, dry_run: bool, as_json: bool
) -> None:
    from supervisor.mcp.team_servers import APPROVE, team_servers
    from supervisor.sync.client import Client
    from supervisor.sync.exchange import Exchange
    from supervisor.sync.freshness import check_in
    from supervisor.sync.login import find_login, remember

    world = world.unrecorded()
    client = Client(find_login(world, server, login))
    with client.http:
        exchange = Exchange(world, client, push, prefer, dry_run)
        if not dry_run:
            remember(world, client.login)
        outcomes = list(exchange.outcomes())
        if not dry_run:
            check_in(world, client)
    if as_json:
        print_json([_record(outcome) for outcome in outcomes])
    else:
        print_lines(*(line for outcome in outcomes for line in _lines(world, outcome, dry_run)))
    if problems := [outcome.problem for outcome in outcomes if outcome.problem]:
        say(*dict.fromkeys(problems))
        raise click.exceptions.Exit(1)
    if not dry_run and (waiting := team_servers(world).waiting):
        say(f"the org's MCP servers wait for your approval: {', '.join(waiting)}; run {APPROVE}")
    if not dry_run and any(change.path[0] == "launch" for outcome in outcomes for change in outcome.pulled):
        note_trust(world, "launch")


def _record(outcome: "SyncResult") -> dict[str, Any]:
    def entries(changes: list[ConfigDifference], first: str = "before", second: str = "after") -> list[dict[str, Any]]:
        return [{"path": change.key, first: change.first, second: change.second} for change in changes]

    return {
        **vars(outcome),
        **{name: entries(getattr(outcome, name)) for name in ("pulled", "pushed", "unpushed")},
        "conflicts": entries(outcome.conflicts, "local", "server"),
    }


def _lines(world: World, outcome: "SyncResult", dry_run: bool) -> list[str]:
    counts = {
        "to pull" if dry_run else "pulled": outcome.pulled,
        "to push" if dry_run else "pushed": outcome.pushed,
        "not pushed yet": outcome.unpushed,
        "in conflict": outcome.conflicts,
    }
    facts = [*(f"{len(changes)} {what}" for what, changes in counts.items() if changes), *filter(None, [outcome.note])]
    summary = ", ".join(facts) or ("not synced" if outcome.problem else "up to date")
    lines = [f"{outcome.scope} ({abbreviate(world, outcome.path)}): {summary}"]
    for arrow, changes in (("<-", outcome.pulled), ("->", outcome.pushed)):
        lines += [f"  {arrow} {change.key}: {_text(change.second)[:100]}" for change in changes[:_LINES_SHOWN]]
        if len(changes) > _LINES_SHOWN:
            lines.append(f"  {arrow} and {len(changes) - _LINES_SHOWN} more; --json lists all")
    lines += [f"  a comment went with the value it was in: {comment}" for comment in outcome.lost_comments]
    for conflict in outcome.conflicts:
        lines += [f"  {conflict.key}", f"    local:  {_text(conflict.first)}", f"    server: {_text(conflict.second)}"]
    return lines


def _text(value: Any) -> str:
    return "(removed)" if value is None else as_text(value)


@click.command()
@sync_options
@click.pass_obj
def pull_command(world: World, /, **options: Any) -> None:
    """The first pull asks for a token. Scripts can set AGENT_COMPOSE_TOKEN instead.

    \b
    Examples:
      acompose config pull --server https://config.example.com
      acompose config pull --prefer server
    """
    _sync(world, push=False, **options)


@click.command()
@sync_options
@click.pass_obj
def push_command(world: World, /, **options: Any) -> None:
    """A conflict is shown, and that file is left.

    \b
    Examples:
      acompose config push --dry-run
      acompose config push --prefer local
    """
    _sync(world, push=True, **options)
