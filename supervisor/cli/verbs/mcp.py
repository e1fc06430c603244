"""`mcp`. Its subcommands are the modules of `mcp_verbs`."""

import click

from policies.errors import UsageError
from supervisor.cli import mcp_verbs
from supervisor.cli.lazy_group import LazyGroup
from supervisor.cli.mcp_verbs._target import role_option, target_options
from supervisor.cli.mcp_verbs.list import command as listing
from supervisor.output import json_option


@click.group(cls=LazyGroup, package=mcp_verbs, invoke_without_command=True)
@role_option
@target_options
@json_option
@click.pass_context
def command(context: click.Context, role: str | None, as_json: bool) -> None:
    """\b
    Examples:
      acompose mcp
      acompose mcp --role engineer
      acompose mcp add docs --role writer -- npx -y docs-mcp
    """
    if not context.invoked_subcommand:
        context.invoke(listing, role=role, as_json=as_json)
    elif role is not None or as_json:
        raise UsageError(f"put --role and --json after `{context.invoked_subcommand}`")
