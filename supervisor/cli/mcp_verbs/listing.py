"""`mcp`, which alone lists the servers, and `mcp list`."""

import click

from policies.errors import UsageError
from policies.world import abbreviate
from supervisor.base.terminal import say
from supervisor.cli import mcp_verbs
from supervisor.cli.lazy_group import LazyGroup
from supervisor.cli.mcp_verbs._target import Target, role_option, target_options
from supervisor.config.policy import launch_policy
from supervisor.mcp.location import load_inventory
from supervisor.mcp.masking import audience_of, masked_line, record_of
from supervisor.mcp.selection import roles_of, select_servers
from supervisor.mcp.team_servers import team_servers
from supervisor.output import json_option, print_json, print_lines, print_table


@click.group(cls=LazyGroup, package=mcp_verbs.__name__, table=mcp_verbs.VERBS, invoke_without_command=True)
@role_option
@target_options
@json_option
@click.pass_context
def mcp_command(context: click.Context, role: str | None, as_json: bool) -> None:
    """\b
    Examples:
      acompose mcp
      acompose mcp --role engineer
      acompose mcp add docs --role writer -- npx -y docs-mcp
    """
    if not context.invoked_subcommand:
        context.invoke(list_command, role=role, as_json=as_json)
    elif role is not None or as_json:
        raise UsageError(f"put --role and --json after `{context.invoked_subcommand}`")


@click.command()
@role_option
@target_options
@json_option
@click.pass_obj
def list_command(target: Target, role: str | None, as_json: bool) -> None:
    """\b
    Example:
      acompose mcp list --json
    """
    if role is None:
        _list_all(target, as_json)
    else:
        _list_for_role(target, role, as_json)


def _list_all(target: Target, as_json: bool) -> None:
    entries = load_inventory(target.world, target.path)
    team = team_servers(target.world)
    orgs = team.approved | team.waiting
    if as_json:
        handed = [{**record_of(name, entry), "approved": name in team.approved} for name, entry in orgs.items()]
        own = [record_of(*item) for item in entries.items()]
        print_json({"inventory": target.path, "servers": own, **({"team": handed} if handed else {})})
    elif entries or orgs:
        rows = [(name, audience_of(entry), masked_line(entry)) for name, entry in entries.items()]
        for name, entry in orgs.items():
            source = "org" if name in team.approved else "org, not approved"
            rows.append((f"{name} ({source})", audience_of(entry), masked_line(entry)))
        print_table(("NAME", "FOR", "SERVER"), rows)
    else:
        print_lines(f"{abbreviate(target.world, target.path)} has no servers; add one with `agent-compose mcp add`")
    # After the listing, which shows the tag that needs fixing.
    for name, entry in entries.items():
        if entry.scope.roles or entry.scope.tools:
            roles_of(target.roster, name, entry, target.path)


def _list_for_role(target: Target, role: str, as_json: bool) -> None:
    slug, *others = target.slugs((role,))
    if others:
        raise UsageError("--role takes one role here")
    rules = launch_policy(target.world, remember=False).rules
    is_confined = rules.sandbox.mode != "off"
    selection = select_servers(target.world, target.roster, slug, rules.mcp, target.path, is_confined=is_confined)
    say(*selection.warnings)
    kept = [server.name for server in selection.servers]
    if as_json:
        omitted = [
            {"name": name, "reason": reason, "admit": selection.admissions.get(name)}
            for name, reason in selection.omitted.items()
        ]
        counts = {"role": slug, "inventory": target.path, "tagged": len(selection.tagged)}
        terms = {name: selection.terms[name]._asdict() for name in kept}
        print_json({**counts, "selected": kept, "terms": terms, "omitted": omitted, "warnings": selection.warnings})
    else:
        added = (f"+ {name} ({words})" if (words := selection.terms[name].summary) else f"+ {name}" for name in kept)
        print_lines(selection.summary, *added, *(f"- {name}" for name in selection.omitted))
