"""The application: its routes, how failures are answered, the OpenAPI document, and serving it on a port."""

import json
import os
import socket
import sqlite3
import ssl
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from policies.config.edits import Locked
from policies.config.json_schema import json_schema
from policies.errors import Failure, UsageError, cause_of
from policies.world import World
from supervisor.base.version import VERSION
from supervisor.sync.protocol import MAX_BODY_BYTES, Report, is_loopback, origin_of
from supervisor.webapp import account_pages, api, config_pages, preview_page, seat_pages, team_api
from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database
from supervisor.webapp.dependencies import Site
from supervisor.webapp.guard import Guard, is_api
from supervisor.webapp.housekeeping import keep_house
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import HttpFailure

_DESCRIPTION = f"""Config, and what machines report. A body holds at most {MAX_BODY_BYTES:,} bytes (413).
A change needs `If-Match` (428 without it, 412 if stale). An invalid document is 422, and a locked value 409.
Every failure is `{{"detail": "one line"}}`."""


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        config = json.loads(json.dumps(json_schema()).replace("#/$defs/", "#/components/schemas/"))
        del config["$id"]
        components = document["components"]
        components["schemas"] |= {**config.pop("$defs"), "WorkspaceConfig": config}
        report = Report.model_json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= {**report.pop("$defs"), "Report": report}
        components["schemas"]["HTTPValidationError"] = {"type": "object", "properties": {"detail": {"type": "string"}}}
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return {**document, "security": [{"token": []}]}


def application(site: Site) -> FastAPI:
    app = _Application(
        title="acompose",
        version=VERSION,
        description=_DESCRIPTION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both viewers load from a CDN
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.site = site
    app.include_router(api.router)
    app.include_router(team_api.router)
    for pages in (account_pages, config_pages, preview_page, seat_pages):
        app.include_router(pages.router, include_in_schema=False)
    for kind in (Failure, HTTPException, RequestValidationError, sqlite3.OperationalError):
        app.add_exception_handler(kind, _answer_failure)
    app.add_middleware(Guard, accounts=site.accounts, origin=site.origin)
    return app


def _answer_failure(request: Request, error: Exception) -> Response:
    status, message = 422, cause_of(error)
    match error:
        case HttpFailure():
            status = error.status
        case Locked():
            status = 409
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            message = f"{first['loc'][-1]}: {first['msg']}"
        case sqlite3.OperationalError():
            status, message = 503, f"nothing was saved: {error}"
    message = message.encode(errors="backslashreplace").decode()
    if is_api(request) or request.method != "GET":
        return JSONResponse({"detail": message}, status)
    return page(request, "failure.html", status, message=message)


def serve(
    world: World,
    path: Path,
    address: tuple[str, int],
    url: str | None,
    tls: tuple[Path | None, Path | None],
    keep_days: int,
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
        site = Site(world.unrecorded(), database, Accounts(database), origin, keep_days)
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
        threading.Thread(target=keep_house, args=(site,), daemon=True).start()
        uvicorn.Server(config).run([listening])
