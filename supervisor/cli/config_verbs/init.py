"""`config init`."""

import click

from policies.config.edits import new_document, without_overruled
from policies.config.explanation import as_text
from policies.config.layers import CHECKOUT_SCOPES, Scope, layer_of
from policies.config.resolver import claims_of, holds_items
from policies.world import World, abbreviate
from supervisor.cli.config_verbs._scope import scope_option
from supervisor.config.files import config_files
from supervisor.config.suggestions import suggested_config
from supervisor.config.writes import edit_scope
from supervisor.output import print_json, print_lines


@click.command()
@scope_option
@click.option("--empty", is_flag=True, help="Propose nothing.")
@click.option("--dry-run", is_flag=True, help="Print the proposed file and write nothing.")
@click.pass_obj
def command(world: World, scope: Scope, empty: bool, dry_run: bool) -> None:
    """An existing file is left alone.

    \b
    Examples:
      acompose config init
      acompose config init --scope user
    """
    found = config_files(world)
    file = found.of(scope)
    where = abbreviate(world, file.path)
    if file.present and scope != "org" and not dry_run:
        print_lines(f"{where} already exists, and is unchanged")
        return
    proposed = suggested_config(world, file.directory) if scope in CHECKOUT_SCOPES and not empty else {}
    proposed = without_overruled(found.layers(), scope, proposed)
    if dry_run:
        print_json(new_document() | proposed)
        return
    edit_scope(world, scope, lambda document: document.update(proposed | document), create=True)
    print_lines(f"Created {where}")
    for path, claim in claims_of(layer_of(scope, proposed)):
        if holds_items(path[:-1]):
            print_lines(f"  {path[1]} convention, from {claim.value['source']}: {claim.value['text']}")
        else:
            shown = ", ".join(each["run"] for each in claim.value) if path[0] == "commands" else as_text(claim.value)
            print_lines(f"  {'.'.join(path)}: {shown}")
    if proposed:
        print_lines("These are proposals: review them with agent-compose config edit")
