"""The certificate authorities that the user's tools trust. A seat with tokens goes on trusting them, and so do we."""

import re
from collections.abc import Iterator
from pathlib import Path

from policies.world import expand
from supervisor.base.stand_ins import NODE_TRUST, OVERRULING, TRUST_VARIABLES
from supervisor.sandbox.tool_settings import ToolSettings

_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"),
    "/etc/ssl/cert.pem",
)
_SETTING = r"""(?im)^[ \t]*+(?:cafile|cert|cainfo|sslcainfo|cacert)[ \t]*+[=:][ \t"']*+([~/][^\r\n"';#]*+)"""
_WITH_SUCH_SETTINGS = ("npm", "pip", "rust", "git", "curl")


def authority_files(settings: ToolSettings) -> list[Path]:
    world = settings.world
    named = [world.variable(name) for name in (*TRUST_VARIABLES, NODE_TRUST, *OVERRULING, "NPM_CONFIG_CAFILE")]
    named += (value for tool in _WITH_SUCH_SETTINGS for value in _named_by(settings, tool))
    paths = [expand(world, value, world.cwd) for value in named if value]
    system = next((path for path in map(Path, _SYSTEM_BUNDLES) if world.kind(path) == "file"), None)
    for value in filter(None, (world.variable("SSL_CERT_DIR") or "").split(":")):
        directory = expand(world, value, world.cwd)
        if world.kind(directory) == "directory" and not (system and directory == system.parent):
            paths += (directory / name for name in world.entries(directory))
    if not system:
        import certifi

        system = Path(certifi.where())
    return list(dict.fromkeys([system, *paths]))


def overruling_variables(settings: ToolSettings) -> tuple[str, ...]:
    names = [name for name in (*OVERRULING, "NPM_CONFIG_CAFILE") if settings.world.variable(name)]
    return tuple(dict.fromkeys([*names, *OVERRULING[:1] * any(_named_by(settings, "npm"))]))


def _named_by(settings: ToolSettings, tool: str) -> Iterator[str]:
    for text in settings.texts_of(tool):
        yield from map(str.strip, re.findall(_SETTING, text))
