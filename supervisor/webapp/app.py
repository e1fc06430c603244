"""The application: its routes, how failures are answered, and the OpenAPI document."""

import json
import sqlite3
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from policies.config.edits import Locked
from policies.config.json_schema import json_schema
from policies.errors import Failure, cause_of
from supervisor.base.version import VERSION
from supervisor.sync.protocol import MAX_BODY_BYTES
from supervisor.webapp import account_pages, api, config_pages, seat_pages
from supervisor.webapp.dependencies import Site
from supervisor.webapp.guard import Guard, is_api
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import HttpFailure

_DESCRIPTION = f"""Org, user and workspace config. A body holds at most {MAX_BODY_BYTES:,} bytes (413).
A change needs `If-Match` (428 without it, 412 if stale). An invalid document is 422, and a locked value 409.
Every failure is `{{"detail": "one line"}}`."""


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        config = json.loads(json.dumps(json_schema()).replace("#/$defs/", "#/components/schemas/"))
        del config["$id"]
        components = document["components"]
        components["schemas"] |= {**config.pop("$defs"), "WorkspaceConfig": config}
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
    for pages in (account_pages, config_pages, seat_pages):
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
