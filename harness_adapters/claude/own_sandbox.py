"""Claude Code's own sandbox: what it closes, and the settings that fit it to ours."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness_adapters.claude import config
from harness_adapters.claude.config import read_settings
from harness_adapters.claude.declaration import chosen_directory, config_directory
from harness_adapters.protocol import Arguments, OwnSandbox, Seat
from harness_adapters.shared.loose_tables import Table, table_at, texts_in
from policies.errors import BadInput
from policies.formats.documents import parse_json
from policies.world import World, expand, repository_root

_WEAKER = "enableWeakerNestedSandbox"


class _Layer(NamedTuple):
    settings: Table
    base: Path
    """Where its relative paths start."""
    outranks_us: bool = False


def _layers(world: World, arguments: Arguments) -> list[_Layer]:
    """The settings that Claude loads, weakest first. It reports a broken file itself."""
    sources, root = arguments.values("--setting-sources")[-1:], repository_root(world) or world.cwd
    users = chosen_directory(world) or config_directory(world)
    layers = []
    try:
        if config.reads_user_settings(arguments):
            layers.append(_Layer(read_settings(world, users), users))
        for path, settings in () if arguments.has("--restricted") else config.project_settings(world):
            if all(("local" if "local" in path.name else "project") in each for each in sources):
                layers.append(_Layer(settings, path.parents[1]))
        for value in arguments.values("--settings")[-1:]:
            if value.lstrip().startswith("{"):
                layers.append(_Layer(table_at(parse_json(value, "--settings")), root, True))
            else:
                path = expand(world, value, world.cwd)
                layers.append(_Layer(read_settings(world, path.parent, path.name), path.parent, True))
        layers += [_Layer(each, root, True) for each in config.managed_settings(world)]
    except BadInput:
        pass
    return layers


def _last(layers: list[_Layer], key: str) -> object:
    values = (table_at(layer.settings, "sandbox").get(key) for layer in reversed(layers))
    return next((value for value in values if value is not None), None)


def _in_rules(layer: _Layer, kind: str, tool: str) -> list[str]:
    """What permission rules of this tool name. Claude's sandbox applies those to commands too."""
    rules = texts_in(table_at(layer.settings, "permissions").get(kind))
    return [found[1] for rule in rules if (found := re.fullmatch(rf"{tool}\((.+)\)", rule))]


def _denied(world: World, layers: list[_Layer], key: str, tool: str) -> Iterator[Path]:
    for layer in layers:
        for entry in texts_in(table_at(layer.settings, "sandbox", "filesystem").get(key)):
            yield expand(world, re.sub("^//", "/", entry.removesuffix("/**")), layer.base)
        # In a rule, two slashes start from the root and one from the settings' own place.
        for entry in _in_rules(layer, "deny", tool):
            base = layer.base if entry.startswith("/") else world.cwd
            yield expand(world, entry.removesuffix("/**").removeprefix("/"), base)


def own_sandbox(world: World, arguments: Arguments) -> OwnSandbox | None:
    layers = _layers(world, arguments)
    if _last(layers, "enabled") is not True:
        return None
    hosts = []
    for layer in layers:
        hosts += texts_in(table_at(layer.settings, "sandbox", "network").get("allowedDomains"))
        hosts += [each.removeprefix("domain:") for each in _in_rules(layer, "allow", "WebFetch")]
    return OwnSandbox(
        hosts=tuple(dict.fromkeys(hosts)),
        hidden=tuple(map(str, _denied(world, layers, "denyRead", "Read"))),
        pinned=tuple(_denied(world, layers, "denyWrite", "Edit")),
    )


def fitting_settings(seat: Seat) -> Table:
    """What our `--settings` has to say of Claude's sandbox. With that off, Claude asks before a command again."""
    # Root's seat has parts of /proc pinned, and the kernel then lets nothing inside it mount a fresh one.
    if not (seat.replaces_own_sandbox or (seat.reach and os.geteuid() == 0)):
        return {}
    key, value = ("enabled", False) if seat.replaces_own_sandbox else (_WEAKER, True)
    layers = _layers(seat.world, seat.arguments)
    if _last(layers, "enabled") is not True or _last(layers, key) is value:
        return {}
    if seat.arguments.has("--settings") or _last([each for each in layers if each.outranks_us], key) is not None:
        raise BadInput(
            f"Claude's own sandbox cannot start inside ours here, and your --settings or the managed settings outrank "
            f"ours; set sandbox.{key} to {str(value).lower()} there, or keep only Claude's with --sandbox off"
        )
    return {"sandbox": {key: value}}
