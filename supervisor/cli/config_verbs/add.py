"""`config add`."""

from typing import Any, get_args

import click

from policies.config.edits import add_item
from policies.config.layers import Kind, Scope
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.config_verbs._scope import scope_option
from supervisor.config.files import config_files
from supervisor.config.writes import edit_scope
from supervisor.output import print_lines


@click.command()
@click.argument("language")
@click.argument("kind", type=click.Choice(get_args(Kind), case_sensitive=False), metavar="KIND")
@click.argument("text")
@scope_option
@click.option("--id", "name", help="The item's id. By default it is made from TEXT.")
@click.option("--doc", help="A path or URL that says more.")
@click.option("--enforced", is_flag=True, help="Make it a hard rule, which also locks it.")
@click.option("--locked", is_flag=True, help="Stop lower scopes from replacing it.")
@click.option("--source", help="Where it comes from.")
@click.option("--confidence", type=click.FloatRange(0, 1), help="How sure that source is.")
@click.pass_obj
def command(world: World, /, language: str, kind: Kind, text: str, scope: Scope, name: str | None, **rest: Any) -> None:
    """KIND is rule, preference, policy, convention or reference. Any other list is changed with `config set`.

    \b
    Example:
      acompose config add python rule "Never use eval" --enforced
    """
    given = {key: value for key, value in sorted(rest.items()) if value is not None and value is not False}
    item = {**({"id": name} if name else {}), "kind": kind, "text": text, **given, "origin": "manual"}
    layers = config_files(world).layers()
    added = []
    written = edit_scope(world, scope, lambda document: added.append(add_item(layers, document, language, item)))
    say(*written.notices)
    name, replaced = added[-1]
    verb = "Replaced" if replaced else "Added"
    print_lines(f"{verb} languages.{language}.items.{name} in {abbreviate(world, written.path)}")
