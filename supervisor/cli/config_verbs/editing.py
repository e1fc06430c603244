"""The `config` verbs that change one scope's file."""

import json
import shlex
import sys
from functools import partial
from typing import Any, get_args

import click

from policies.config.edits import add_item, new_document, remove_item, set_typed, set_value, without_overruled
from policies.config.explanation import as_text
from policies.config.findings import near_misses
from policies.config.layers import CHECKOUT_SCOPES, Kind, Scope, layer_of
from policies.config.resolver import claims_of, holds_items, resolve
from policies.errors import BadInput, Failure, UsageError, did_you_mean
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.config_verbs._scope import note_trust, scope_option
from supervisor.config.files import config_files
from supervisor.config.limit_checks import MistakenLimit
from supervisor.config.suggestions import suggested_config
from supervisor.config.writes import edit_scope, rewrite_of
from supervisor.output import print_json, print_lines


@click.command()
@scope_option
@click.option("--empty", is_flag=True, help="Propose nothing.")
@click.option("--dry-run", is_flag=True, help="Print the proposed file and write nothing.")
@click.pass_obj
def init_command(world: World, scope: Scope, empty: bool, dry_run: bool) -> None:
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
def add_command(
    world: World, /, language: str, kind: Kind, text: str, scope: Scope, name: str | None, **rest: Any
) -> None:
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


@click.command()
@click.argument("name", metavar="ID")
@scope_option
@click.pass_obj
def remove_command(world: World, name: str, scope: Scope) -> None:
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


@click.command()
@click.argument("path")
@click.argument("value")
@scope_option
@click.pass_obj
def set_command(world: World, path: str, value: str, scope: Scope) -> None:
    """\b
    Examples:
      acompose config set vcs.branch.convention '{type}/{slug}'
      acompose config set commands.test 'pytest -q'
      acompose config set launch.mcp.deny '["prod-db"]'
      acompose config set launch.pause never --scope user
    """
    try:
        written = edit_scope(world, scope, lambda document: set_typed(document, scope, path, value))
    except MistakenLimit:
        raise
    except BadInput:
        if whole := _list_with(world, scope, path, value):
            words = ["agent-compose", "config", "set", path, json.dumps(whole, ensure_ascii=False), "--scope", scope]
            raise BadInput(f"{path} is a list, so give the whole of it: {shlex.join(words)}") from None
        raise
    layer = layer_of(scope, written.document)
    stored = resolve([layer]).find(path)
    print_lines(f"{path}: {as_text(stored[1]) if stored else value}  ({abbreviate(world, written.path)})")
    say(*written.notices, *near_misses(layer))
    for provenance in resolve(config_files(world).layers()).explain(path):
        if any(claim.layer.scope == scope and claim.value != provenance.winner.value for claim in provenance.shadowed):
            say(f"{'.'.join(provenance.winner.path)} is overridden here by {provenance.winner.layer.label}")
    note_trust(world, path)


def _list_with(world: World, scope: Scope, path: str, value: str) -> list[object] | None:
    """The scope's list at `path` with `value` added, if that could be written."""
    if set(value) & set('[{,"'):  # an attempt at a whole list, which as one entry would match nothing
        return None
    for entry in (value, {"run": value}):
        try:
            now = resolve([layer_of(scope, rewrite_of(world, scope, lambda _: None).document)]).find(path)
            held = now[1] if now and isinstance(now[1], list) else []
            whole = held if entry in held else [*held, entry]
            rewrite_of(world, scope, partial(set_value, dotted=path, value=whole))
        except MistakenLimit:
            raise
        except BadInput:
            continue
        return whole
    return None


@click.command()
@scope_option
@click.pass_obj
def edit_command(world: World, scope: Scope) -> None:
    """\b
    Example:
      acompose config edit
    """
    if scope == "org":
        raise UsageError("the org scope is read-only; choose user, workspace or repo")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure("config edit needs a terminal; use config get and config set in scripts")
    from supervisor.config.panel import Panel

    panel = Panel(world, scope)
    panel.run()
    sys.exit(panel.return_code)
