"""The pages that edit, compare and preview config. A form's POST is answered in JSON, which the script acts on."""

from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from harness_adapters import HARNESSES
from policies.config.edits import Locked, new_document
from policies.config.findings import near_misses
from policies.config.layers import Document, with_nested_identity
from policies.config.merge import differences
from policies.config.resolver import resolve
from policies.errors import BadInput
from policies.sandbox.grants import GRANTS
from supervisor.config.limit_checks import limit_mistakes
from supervisor.webapp.api import Number, document_in
from supervisor.webapp.controls import top_controls
from supervisor.webapp.dependencies import PLACES, Caller, Fields, ThisConfig, ThisSite
from supervisor.webapp.org_checks import OrgCatalog
from supervisor.webapp.rendering import page
from supervisor.webapp.saving import Posted, save_edit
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
def members(request: Request, site: ThisSite, stored: ThisConfig) -> Response:
    people = site.accounts.users()
    return _scope_page(request, "members.html", stored, stored.existing(), members=stored.members(), people=people)


@router.post("/workspaces/{workspace}/members")
def change_member(site: ThisSite, stored: ThisConfig, fields: Fields) -> Document:
    user, joins = site.accounts.user(fields.get("name", "").strip()), "remove" not in fields
    stored.set_member(user, joins)
    place = "/workspaces" if user == stored.user and not joins else f"{_place(stored)}/members"
    if user.admin and not joins:
        return {"next": place, "message": f"{user.name} is off the list, but as an admin still has every workspace."}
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
def save_source(request: Request, stored: ThisConfig, seen: Seen, fields: Fields) -> Response:
    def edit(_: Document, posted: Posted) -> Document:
        return document_in(dict(posted).get("text", ""), "line")

    return save_edit(request, stored, seen, "Edited as JSON", fields, edit)


@_scope.get("/{name}")
def section(request: Request, site: ThisSite, stored: ThisConfig, name: str) -> Response:
    current = stored.existing()
    chosen = _section(stored, current, name)
    if stored.fault():
        return RedirectResponse(f"{_place(stored)}/json", 303)
    layer, higher, offers = stored.layer(), stored.layers_above(), {}
    if name in ("launch", "team"):
        roles = OrgCatalog(site.world, site.database).offered_roles([*higher, layer][0])
        offers = {"roles": roles, "harnesses": list(HARNESSES), "grants": list(GRANTS)}
    return _scope_page(
        request,
        "section.html",
        stored,
        current,
        section=chosen,
        controls=[top_controls()[key] for key in chosen.keys],
        document=with_nested_identity(current.document),
        layer=layer,
        above={path: leaf for path, leaf in resolve(higher).leaves.items() if path[0] in chosen.keys},
        offers=offers,
    )


@_scope.post("/{name}")
def save_section(request: Request, stored: ThisConfig, name: str, seen: Seen, fields: Fields) -> Response:
    chosen, submission = _section(stored, stored.revision(seen), name), Submission(fields.multi_items())

    def edit(old: Document, posted: Posted) -> Document:
        return (submission if posted == fields.multi_items() else Submission(posted)).applied(old, chosen.keys)

    try:
        return save_edit(request, stored, seen, f"Edited {chosen.title.lower()}", fields, edit)
    except BadInput as error:
        field, message = submission.field_at_fault(error)
        return JSONResponse({"detail": message, "field": field}, 409 if isinstance(error, Locked) else 422)


def _sections(stored: StoredConfig, shown: Revision) -> dict[str, FormSection]:
    """Those of this scope. A workspace's identity is offered elsewhere only to be cleared."""
    sections = {name: each for name, each in SECTIONS.items() if name != "team" or stored.scope == "org"}
    if not isinstance(shown.document.get("team") or {}, dict):  # another tool's
        sections.pop("team", None)
    if not (stored.workspace or with_nested_identity(shown.document).get("workspace")):
        keys = tuple(key for key in sections["identity"].keys if key != "workspace")
        sections["identity"] = sections["identity"]._replace(keys=keys)
    return sections


def _section(stored: StoredConfig, shown: Revision, name: str) -> FormSection:
    if name not in (sections := _sections(stored, shown)):
        raise HttpFailure(404, "there is no such section")
    return sections[name]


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
        sections=_sections(stored, current),
        **values,
    )


for _prefix in PLACES.values():
    router.include_router(_scope, prefix=_prefix)
