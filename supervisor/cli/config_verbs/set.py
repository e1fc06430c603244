"""`config set`."""

import click

from policies.config.edits import set_typed
from policies.config.explanation import as_text
from policies.config.findings import near_misses
from policies.config.layers import Scope, layer_of
from policies.config.resolver import resolve
from policies.world import World, abbreviate
from supervisor.cli.config_verbs._scope import note_trust, scope_option
from supervisor.cli.output import print_lines
from supervisor.config.files import config_files
from supervisor.config.writes import edit_scope
from supervisor.handoff.terminal import say


@click.command()
@click.argument("path")
@click.argument("value")
@scope_option
@click.pass_obj
def command(world: World, path: str, value: str, scope: Scope) -> None:
    """Set PATH to VALUE: JSON if it parses, else a string. null removes it.

    \b
    Examples:
      acompose config set vcs.branch.convention '{type}/{slug}'
      acompose config set commands.test 'pytest -q'
      acompose config set launch.mcp.deny '["prod-db"]'
      acompose config set launch.pause never --scope user
    """
    written = edit_scope(world, scope, lambda document: set_typed(document, scope, path, value))
    layer = layer_of(scope, written.document)
    stored = resolve([layer]).find(path)
    print_lines(f"{path}: {as_text(stored[1]) if stored else value}  ({abbreviate(world, written.path)})")
    say(*written.notices, *near_misses(layer))
    for provenance in resolve(config_files(world).layers()).explain(path):
        if any(claim.layer.scope == scope and claim.value != provenance.winner.value for claim in provenance.shadowed):
            say(f"{'.'.join(provenance.winner.path)} is overridden here by {provenance.winner.layer.label}")
    note_trust(world, path)
