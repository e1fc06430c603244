"""The routes under `/api`."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Path, Query, Response

from policies.config.explanation import explanation_record
from policies.config.layers import Document, parse_document
from policies.config.prompt import render
from policies.config.resolver import Resolution, resolve
from policies.errors import BadInput
from policies.formats.documents import decode, parse_json
from supervisor.sync.protocol import Pulled
from supervisor.webapp.accounts import User
from supervisor.webapp.dependencies import PLACES, Body, Caller, Site, ThisConfig, ThisSite
from supervisor.webapp.stored_configs import MAX_REVISION, HttpFailure, Revision, StoredConfig, Workspace, workspaces_of

router = APIRouter(prefix="/api")
_scope = APIRouter()
_CONFIG = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/WorkspaceConfig"}}}}
_RETURNS_CONFIG: dict[int | str, dict[str, Any]] = {200: {"description": "The document, with its ETag.", **_CONFIG}}
Number = Annotated[int, Path(ge=1, le=MAX_REVISION)]


@dataclass
class Saved:
    revision: int
    author: str
    note: str
    time: datetime


@dataclass
class Effective:
    config: Document
    provenance: list[Document]
    prompt: str


def document_in(text: str, source: str) -> Document:
    # An empty file is an empty config, but an empty request is a mistake that would wipe one.
    if not isinstance(parse_json(text, source), dict):
        raise BadInput(f"{source}: expected a JSON object")
    return parse_document(text, source)


def effective_for(site: Site, user: User, workspace: str | None, *, for_people: bool = False) -> Resolution:
    config_of = partial(StoredConfig, site.database, user, for_people=for_people)
    configs = [config_of("org"), config_of("user")]
    if workspace:
        configs.append(config_of("workspace", workspace))
        configs[-1].existing()
    return resolve([stored.layer() for stored in configs])


async def _expected(
    stored: ThisConfig,
    if_match: Annotated[str | None, Header(description="The ETag of the revision that you changed.")] = None,
    if_none_match: Annotated[str | None, Header(description="`*`, to create and never replace.")] = None,
) -> int:
    stored.require_writable()
    # A proxy that compresses marks the tag as weak.
    if found := re.fullmatch(r'(?:W/)?"([0-9]{1,18})"', if_match or ""):
        return int(found[1])
    if if_match is None and if_none_match == "*":
        current = stored.current()
        if current.text:
            raise HttpFailure(412, "this exists already; send its ETag as If-Match to replace it")
        return current.number
    if if_match not in (None, "*"):
        raise HttpFailure(412, "If-Match is not this document's ETag; send it as it came, with its quotes")
    raise HttpFailure(428, "send the ETag that you read as If-Match, or If-None-Match: * to create")


Expected = Annotated[int, Depends(_expected)]


def _tagged(revision: Revision, status: int = 200) -> Response:
    body = None if status in (204, 304) else revision.text or json.dumps(revision.document)
    return Response(body, status, {"ETag": f'"{revision.number}"'}, "application/json")


@router.get("/pull", response_model=Pulled, tags=["sync"])
async def pull(site: ThisSite, user: Caller, workspace: str | None = None) -> Response:
    """Everything that one machine needs, in one call."""

    # Stored text is spliced in unparsed, and on the event loop: a reader never waits for SQLite's log.
    def snapshot(stored: StoredConfig) -> str:
        current = stored.current()
        return f'{{"revision":{current.number},"document":{current.text or "null"}}}'

    try:
        shared = snapshot(StoredConfig(site.database, user, "workspace", workspace)) if workspace else "null"
    except HttpFailure:
        shared = "null"
    org, own = snapshot(StoredConfig(site.database, user, "org")), snapshot(StoredConfig(site.database, user, "user"))
    body = f'{{"account":"{user.id}","name":{json.dumps(user.name)},"org":{org},"user":{own},"workspace":{shared}}}'
    return Response(body, media_type="application/json")


@router.get("/effective", tags=["sync"])
def effective(site: ThisSite, user: Caller, workspace: str | None = None) -> Effective:
    """The caller's scopes merged, where each value comes from, and what a seat is told."""
    resolution = effective_for(site, user, workspace)
    provenance = [explanation_record(each) for each in resolution.leaves.values()]
    return Effective(resolution.data, provenance, render(resolution.config))


@router.get("/workspaces", tags=["workspace"])
def list_workspaces(site: ThisSite, user: Caller) -> list[Workspace]:
    return [workspace for workspace in workspaces_of(site.database, user) if not workspace.deleted]


@router.get("/workspaces/{workspace}/members", tags=["workspace"])
def list_members(workspace: str, stored: ThisConfig) -> list[str]:
    stored.existing()
    return stored.members()


@router.put("/workspaces/{workspace}/members/{name}", status_code=204, tags=["workspace"])
def add_member(workspace: str, name: str, site: ThisSite, stored: ThisConfig) -> None:
    stored.set_member(site.accounts.user(name), True)


@router.delete("/workspaces/{workspace}/members/{name}", status_code=204, tags=["workspace"])
def remove_member(workspace: str, name: str, site: ThisSite, stored: ThisConfig) -> None:
    stored.set_member(site.accounts.user(name), False)


@_scope.get("", responses=_RETURNS_CONFIG)
def read(stored: ThisConfig, if_none_match: Annotated[str | None, Header()] = None) -> Response:
    current = stored.existing()
    return _tagged(current, 304 if if_none_match == f'"{current.number}"' else 200)


@_scope.put("", responses=_RETURNS_CONFIG, openapi_extra={"requestBody": {"required": True, **_CONFIG}})
def write(
    stored: ThisConfig,
    expected: Expected,
    body: Body,
    overruled: Annotated[
        Literal["refuse", "keep"], Query(description="What to do with a new value that the org's config overrules.")
    ] = "refuse",
) -> Response:
    """Create or replace the document."""
    document = document_in(decode(body, "the body"), "the body")
    created = stored.workspace and not stored.current().text
    saved = stored.save(document, expected, "Saved through the API", keep_overruled=overruled == "keep")
    return _tagged(saved, 201 if created else 200)


@_scope.delete("", status_code=204)
def delete(stored: ThisConfig, expected: Expected) -> Response:
    """Delete a workspace, or empty the org's or the caller's document. The history stays."""
    return _tagged(stored.delete(expected), 204)


@_scope.get("/history")
def history(stored: ThisConfig, before: Annotated[int, Query(ge=1, le=MAX_REVISION)] = MAX_REVISION) -> list[Saved]:
    """Twenty revisions, newest first."""
    return [
        Saved(each.number, each.author, each.note, datetime.fromtimestamp(each.created, UTC))
        for each in stored.history(before)
    ]


@_scope.get("/history/{number}", responses=_RETURNS_CONFIG)
def read_revision(stored: ThisConfig, number: Number) -> Response:
    return _tagged(stored.revision(number))


@_scope.post("/history/{number}/restore", responses=_RETURNS_CONFIG)
def restore(stored: ThisConfig, number: Number, expected: Expected) -> Response:
    """Save an earlier revision as the newest."""
    return _tagged(stored.restore(number, expected))


async def _declare_workspace(workspace: str) -> None:
    """Puts the path parameter into the OpenAPI document."""


for _name, _place in PLACES.items():
    _parameters = [Depends(_declare_workspace)] if _name == "workspace" else []
    router.include_router(_scope, prefix=_place, tags=[_name], dependencies=_parameters)
