"""The pages that edit, compare and preview config. A form's POST is answered in JSON, which the script acts on."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from policies.config.edits import Locked, new_document
from policies.config.explanation import as_text
from policies.config.findings import near_misses
from policies.config.layers import Document, layer_of, with_nested_identity
from policies.config.merge import differences, merged
from policies.config.prompt import render
from policies.config.resolver import resolve
from policies.errors import BadInput
from supervisor.config.limit_checks import limit_mistakes
from supervisor.webapp.api import Number, document_in, effective_for
from supervisor.webapp.controls import top_controls
from supervisor.webapp.dependencies import PLACES, Caller, Fields, ThisConfig, ThisSite
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import MAX_REVISION, PAGE, HttpFailure, Revision, StoredConfig, workspaces_of
from supervisor.webapp.submission import Submission
from supervisor.webapp.wording import SECTIONS, FormSection

router = APIRouter()
_scope = APIRouter()
Seen = Annotated[int, Query(alias="revision", ge=0, le=MAX_REVISION)]
"""The revision that the form was made from."""


@router.get("/")
def home(user: Caller) -> Response:
    return RedirectResponse("/org/launch" if user.admin else "/user/launch", 303)


@router.get("/preview")
def preview(request: Request, site: ThisSite, user: Caller, workspace: str = "") -> Response:
    resolution = effective_for(site, user, workspace)
    return page(
        request,
        "preview.html",
        workspaces=[each for each in workspaces_of(site.database, user) if not each.deleted],
        chosen=workspace,
        leaves=[provenance for path, provenance in resolution.leaves.items() if path != ("version",)],
        prompt=render(resolution.config),
    )


@router.get("/workspaces")
def workspaces(request: Request, site: ThisSite, user: Caller) -> Response:
    return page(request, "workspaces.html", workspaces=workspaces_of(site.database, user))


@router.post("/workspaces")
def create_workspace(site: ThisSite, user: Caller, fields: Fields) -> Document:
    stored = StoredConfig(site.database, user, "workspace", fields.get("id", "").strip())
    if stored.current().number:
        raise BadInput(f"there is already a workspace {stored.workspace!r}; choose another id")
    name = fields.get("name", "").strip()
    identity = {"id": stored.workspace, **({"name": name} if name else {})}
    stored.save({**new_document(), "workspace": identity}, 0, "Created")
    return {"next": f"{_place(stored)}/vision", "message": "Workspace created."}


@router.get("/workspaces/{workspace}/members")
def members(request: Request, stored: ThisConfig) -> Response:
    return _scope_page(request, "members.html", stored, stored.existing(), members=stored.members())


@router.post("/workspaces/{workspace}/members")
def change_member(site: ThisSite, stored: ThisConfig, fields: Fields) -> Document:
    user, joins = site.accounts.user(fields.get("name", "").strip()), "remove" not in fields
    stored.set_member(user, joins)
    place = "/workspaces" if user == stored.user and not joins else f"{_place(stored)}/members"
    return {"next": place, "message": f"{'Added' if joins else 'Removed'} {user.name}."}


@router.post("/workspaces/{workspace}/delete")
def delete_workspace(stored: ThisConfig, seen: Seen) -> Document:
    stored.delete(seen)
    return {"next": "/workspaces", "message": "Workspace deleted. Its history can restore it."}


@_scope.get("")
def first_section(stored: ThisConfig) -> Response:
    deleted = stored.workspace and not stored.current().text
    return RedirectResponse(f"{_place(stored)}/{'history' if deleted else 'launch'}", 303)


@_scope.get("/history")
def history(
    request: Request, stored: ThisConfig, before: Annotated[int, Query(ge=1, le=MAX_REVISION)] = MAX_REVISION
) -> Response:
    revisions = stored.history(before, PAGE + 1)
    current = stored.current() if revisions else stored.existing()
    entries = [(new, list(differences(old.document, new.document))) for new, old in pairwise([*revisions, Revision()])]
    return _scope_page(request, "history.html", stored, current, entries=entries[:PAGE], more=len(revisions) > PAGE)


@_scope.post("/history/{number}")
def restore(stored: ThisConfig, number: Number, seen: Seen) -> Document:
    stored.restore(number, seen)
    return {"next": f"{_place(stored)}/history", "message": f"Restored revision {number}."}


@_scope.get("/json")
def source(request: Request, stored: ThisConfig) -> Response:
    current = stored.existing()
    fault = stored.fault()
    warnings = [fault] if fault else [*limit_mistakes(stored.layer().values, None), *near_misses(stored.layer())]
    return _scope_page(request, "source.html", stored, current, warnings=warnings)


@_scope.post("/json")
def save_source(request: Request, stored: ThisConfig, seen: Seen, fields: Fields) -> Document:
    return _save(request, stored, seen, "Edited as JSON", lambda _: document_in(fields.get("text", ""), "line"))


@_scope.get("/{name}")
def section(request: Request, stored: ThisConfig, name: str) -> Response:
    chosen, current = _section(name), stored.existing()
    if stored.fault():
        return RedirectResponse(f"{_place(stored)}/json", 303)
    return _scope_page(
        request,
        "section.html",
        stored,
        current,
        section=chosen,
        controls=[top_controls()[key] for key in chosen.keys],
        document=with_nested_identity(current.document),
        layer=layer_of(stored.scope, current.document),
        above={path: leaf for path, leaf in resolve(stored.layers_above()).leaves.items() if path[0] in chosen.keys},
    )


@_scope.post("/{name}")
def save_section(request: Request, stored: ThisConfig, name: str, seen: Seen, fields: Fields) -> Response:
    chosen, submission = _section(name), Submission(fields.multi_items())
    try:
        note = f"Edited {chosen.title.lower()}"
        return JSONResponse(_save(request, stored, seen, note, lambda old: submission.applied(old, chosen.keys)))
    except BadInput as error:
        field, message = submission.field_at_fault(error)
        return JSONResponse({"detail": message, "field": field}, 409 if isinstance(error, Locked) else 422)


def _save(
    request: Request, stored: StoredConfig, seen: int, note: str, edit: Callable[[Document], Document]
) -> Document:
    """Save the edit, merged with whatever others have saved since the form was made. With `check`, only validate."""
    base, current = stored.revision(seen).document, stored.existing()
    document = edit(base)
    if current.number != seen:
        stored.check(document, keep_overruled=True)
        document, conflicts = merged(base, document, current.document)
        for conflict in conflicts:
            change = "removed" if conflict.second is None else f"changed to {as_text(conflict.second)[:200]}"
            raise HttpFailure(412, f"While you were editing, {conflict.key} was {change}. Reload to edit from there.")
    if "check" in request.query_params:
        stored.check(document)
        return {}
    saved = stored.save(document, current.number, note)
    message = f"Saved as revision {saved.number}." if saved.number != current.number else "Nothing had changed."
    return {"next": request.url.path, "message": message}


def _section(name: str) -> FormSection:
    if name not in SECTIONS:
        raise HttpFailure(404, "there is no such section")
    return SECTIONS[name]


def _place(stored: StoredConfig) -> str:
    return PLACES[stored.scope].format(workspace=stored.workspace)


def _scope_page(request: Request, template: str, stored: StoredConfig, current: Revision, **values: Any) -> Response:
    identity = with_nested_identity(current.document).get("workspace") or {}
    names = {"org": "Organization", "user": "My config", "workspace": identity.get("name") or stored.workspace}
    return page(
        request,
        template,
        stored=stored,
        current=current,
        scope_name=names[stored.scope],
        place=_place(stored),
        sections=SECTIONS,
        **values,
    )


for _prefix in PLACES.values():
    router.include_router(_scope, prefix=_prefix)
