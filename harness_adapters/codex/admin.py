"""The layers of Codex's configuration that an administrator writes."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from harness_adapters.codex.config import CLOUD_CACHE, Layer, read_layer
from harness_adapters.codex.declaration import (
    CONFIG,
    SYSTEM,
    override_files,
)
from harness_adapters.shared.loose_tables import read_leniently, table_at
from policies.errors import BadInput
from policies.formats.documents import decode, parse_json, parse_toml
from policies.world import World


def around(world: World, users: list[Layer]) -> list[Layer]:
    """The user's layers between the machine's defaults and its overrides, weakest first."""
    return [read_layer(world, SYSTEM / CONFIG), *users, *overrides(world)]


def overrides(world: World) -> list[Layer]:
    """These outrank even flags."""
    return [
        (read_device_profile if each.suffix == ".plist" else read_layer)(world, each) for each in override_files(world)
    ]


def read_device_profile(world: World, path: Path) -> Layer:
    if (data := world.read(path)) is None:
        return Layer(path, {})
    import base64
    import plistlib
    from xml.parsers.expat import ExpatError

    try:
        text = base64.b64decode(table_at(plistlib.loads(data)).get("config_toml_base64", ""))
    except (ValueError, TypeError, ExpatError):
        raise BadInput(f"{path}: not a device profile that Codex can read; tell your administrator") from None
    return Layer(path, parse_toml(decode(text, path), path))


def requirements(world: World) -> Layer:
    return read_layer(world, SYSTEM / "requirements.toml")


def from_the_cloud(world: World, homes: Iterable[Path]) -> list[Layer]:
    """What a ChatGPT workspace last delivered to these homes. It may have changed, and a seat writes its own copy."""
    layers = []
    for path in dict.fromkeys(home / CLOUD_CACHE for home in homes):
        delivered = table_at(read_leniently(world, path, parse_json), "signed_payload", "bundle", "config_toml")
        fragments = delivered.get("enterprise_managed")
        for fragment in fragments if isinstance(fragments, list) else ():
            with contextlib.suppress(BadInput):
                layers.append(Layer(path, parse_toml(str(table_at(fragment).get("contents")), path)))
    return layers
