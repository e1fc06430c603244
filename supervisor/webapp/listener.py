"""Opening the port and running the server."""

import os
import socket
import ssl
from collections.abc import Callable
from pathlib import Path

import uvicorn

from policies.errors import Failure, UsageError
from policies.world import World
from supervisor.sync.protocol import is_loopback, origin_of
from supervisor.webapp.accounts import Accounts
from supervisor.webapp.app import application
from supervisor.webapp.database import Database
from supervisor.webapp.dependencies import Site


def serve(
    world: World,
    path: Path,
    address: tuple[str, int],
    url: str | None,
    tls: tuple[Path | None, Path | None],
    announce: Callable[[Site], None],
) -> None:
    (host, port), (certificate, key) = address, tls
    if key and not certificate:
        raise UsageError("--tls-key needs --tls-cert")
    if not is_loopback(host) and not (certificate and url):
        raise UsageError(
            "beyond loopback, tokens must be encrypted: add --tls-cert, --tls-key and --url https://NAME, "
            "or leave --host out and put a TLS proxy in front"
        )
    url = url and origin_of(url)
    try:
        listening = socket.create_server(address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Failure(f"cannot listen on {host}:{port}: {cause}; choose another --port or --host") from None
    with listening:
        # asyncio sets this only on sockets that it made; without it each answer waits 40 ms for a delayed ACK.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"[{host}]" if ":" in host else host
        origin = url or origin_of(f"{'https' if certificate else 'http'}://{name}:{listening.getsockname()[1]}")
        database = Database(path)
        database.run("REPLACE INTO settings VALUES ('origin', ?)", origin)
        site = Site(world.unrecorded(), database, Accounts(database), origin)
        config = uvicorn.Config(
            application(site),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        try:
            config.load()
        except ssl.SSLError:
            raise Failure(f"{certificate}: not a PEM certificate that matches the key; check both files") from None
        announce(site)
        uvicorn.Server(config).run([listening])
