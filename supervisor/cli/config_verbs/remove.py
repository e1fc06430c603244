"""`config remove`."""

import click

from policies.config.edits import remove_item
from policies.config.layers import Scope
from policies.config.resolver import holds_items, resolve
from policies.errors import Failure, did_you_mean
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.config_verbs._scope import scope_option
from supervisor.config.files import config_files
from supervisor.config.writes import edit_scope
from supervisor.output import print_lines


@click.command()
@click.argument("name", metavar="ID")
@scope_option
@click.pass_obj
def command(world: World, name: str, scope: Scope) -> None:
    """`config set PATH null` removes any other value.

    \b
    Example:
      acompose config remove never-use-eval
    """
    written = edit_scope(world, scope, lambda document: remove_item(document, name))
    say(*written.notices)
    where = abbreviate(world, written.path)
    if written.changed:
        print_lines(f"Removed {name} from {where}")
        return
    leaves = resolve(config_files(world).layers()).leaves
    winners = {path[-1]: provenance.winner for path, provenance in leaves.items() if holds_items(path[:-1])}
    if winner := winners.get(name):
        raise Failure(f"{where} has no item {name!r}; it is {winner.lock or 'set'} by {winner.layer.label}")
    raise Failure(f"{where} has no item {name!r}{did_you_mean(name, winners)}; config get languages lists them")
