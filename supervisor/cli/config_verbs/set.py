"""`config set`."""

import json
import shlex
from functools import partial

import click

from policies.config.edits import set_typed, set_value
from policies.config.explanation import as_text
from policies.config.findings import near_misses
from policies.config.layers import Scope, layer_of
from policies.config.resolver import resolve
from policies.errors import BadInput
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.cli.config_verbs._scope import note_trust, scope_option
from supervisor.config.files import config_files
from supervisor.config.limit_checks import MistakenLimit
from supervisor.config.writes import edit_scope, rewrite_of
from supervisor.output import print_lines


@click.command()
@click.argument("path")
@click.argument("value")
@scope_option
@click.pass_obj
def command(world: World, path: str, value: str, scope: Scope) -> None:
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
