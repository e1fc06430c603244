"""Which server this machine syncs with, and the token for it. Nothing in a checkout has a say in either."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import click
from pydantic import Field

from policies.errors import Failure, UsageError
from policies.formats.documents import Model, parse_json, read_mapping, validate
from policies.world import World
from supervisor.base.environment import KEEPER
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.sync.protocol import origin_of

VARIABLE = "AGENT_COMPOSE_TOKEN"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


class _Saved(Model):
    server: str | None = None
    tokens: dict[str, str] = Field(default_factory=dict)
    """By the server that each was given for."""
    authorities: dict[str, str] = Field(default_factory=dict)
    """By server too."""


@dataclass(frozen=True)
class ServerLogin:
    server: str
    token: str = field(repr=False)
    from_variable: bool
    authority: str = field(default="", repr=False)
    """Certificates that are trusted for this server, beside the usual ones."""


def find_login(world: World, server: str | None, ask: bool) -> ServerLogin:
    if world.variable(KEEPER):
        raise Failure("a seat can neither read the token nor write the user's config; run this outside the seat")
    saved = _read(world)
    if not (server := server or saved.server):
        raise UsageError("this machine has no server yet; run agent-compose join URL, or name one with --server URL")
    server = origin_of(server)
    variable = None if ask else world.variable(VARIABLE)
    token = None if ask else variable or saved.tokens.get(server)
    if not token and sys.stdin.isatty():
        token = click.prompt(f"Token for {server} (make one at {server}/tokens)", hide_input=True, err=True)
    elif ask:
        token = sys.stdin.buffer.read(1024).decode("utf-8-sig", "replace")
    if not token:
        remedy = f"pipe it into this command with --login, or set {VARIABLE}"
        raise Failure(f"no token for {server}; make one at {server}/tokens, then {remedy}")
    return ServerLogin(server, checked_token(server, token), bool(variable), saved.authorities.get(server, ""))


def checked_token(server: str, token: str) -> str:
    if not re.fullmatch(r"[\w-]{1,200}", token.strip(), re.ASCII):
        raise Failure(f"that is not a token; make one at {server}/tokens and paste it alone")
    return token.strip()


def saved_token(world: World, server: str) -> str | None:
    return _read(world).tokens.get(server)


def authority_for(world: World, server: str) -> str:
    """The certificates in `SSL_CERT_FILE`, or else those of the last `join`. The file may hold a key too."""
    if not (server.startswith("https:") and (name := world.variable("SSL_CERT_FILE"))):
        return _read(world).authorities.get(server, "")
    return b"\n".join(_CERTIFICATE.findall(world.read(Path(name).absolute()) or b"")).decode()


def remember(world: World, login: ServerLogin, *, as_default: bool = True) -> None:
    """Keep a login that worked. A token from the variable stays there."""
    saved = _read(world)
    now = _Saved(
        server=login.server if as_default else saved.server,
        tokens=saved.tokens if login.from_variable else {**saved.tokens, login.server: login.token},
        authorities={**saved.authorities, login.server: login.authority} if login.authority else saved.authorities,
    )
    if now != saved:
        make_private_directory(_path(world).parent).chmod(0o700)
        write_file(_path(world), now.model_dump_json(indent=2) + "\n", 0o600)


def _path(world: World) -> Path:
    return world.state / "secrets/sync.json"


def _read(world: World) -> _Saved:
    return validate(_Saved, read_mapping(world, _path(world), parse_json) or {}, _path(world))
