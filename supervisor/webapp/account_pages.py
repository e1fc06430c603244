"""Signing in and out, one's own tokens, and the admins' list of people."""

import re
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from policies.config.layers import Document
from supervisor.webapp.accounts import LIFETIMES, digest
from supervisor.webapp.dependencies import Admin, Caller, Fields, ThisSite
from supervisor.webapp.guard import LOGIN, cookie_name
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import HttpFailure

router = APIRouter()


@router.get(LOGIN)
def login(request: Request) -> Response:
    return page(request, "login.html")


@router.post(LOGIN)
def sign_in(request: Request, site: ThisSite, fields: Fields) -> Response:
    """With `check`, only say whose token or link it is."""
    typed = fields.get("token", "").rpartition("#")[2].strip()
    found = site.accounts.presented(typed)
    if found and found.kind != "session" and "check" in request.query_params:
        return JSONResponse({"name": found.user.name, "user": found.user.id, "own": bool(found.parent)})
    if not (found and (secret := site.accounts.sign_in(typed))):
        advice = "Run acompose web for a new link, or ask an admin."
        raise HttpFailure(401, f"That token or link is unknown, used or expired. {advice}")
    asked = unquote(request.cookies.get(f"{cookie_name(request)}-next", ""))
    place = asked if re.fullmatch(r"/\w[!-~]*", asked, re.ASCII) else "/"
    response = JSONResponse({"next": place, "key": secret, "user": found.user.id})
    response.delete_cookie(f"{cookie_name(request)}-next")
    secure = site.origin.startswith("https:")
    response.set_cookie(cookie_name(request), digest(secret), LIFETIMES["session"], httponly=True, secure=secure)
    return response


@router.post("/logout")
def sign_out(request: Request, site: ThisSite) -> Response:
    site.accounts.discard(request.state.session)
    response = JSONResponse({"next": LOGIN})
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/tokens")
def tokens(request: Request, site: ThisSite, user: Caller) -> Response:
    return page(request, "tokens.html", tokens=site.accounts.tokens(user), origin=site.origin)


@router.post("/tokens")
def add_token(site: ThisSite, user: Caller, fields: Fields) -> Document:
    secret = site.accounts.issue(user, "api", fields.get("label", "").strip())
    return {"next": "/tokens", "message": "Copy this token now. It cannot be shown again.", "secret": secret}


@router.post("/tokens/{token}/revoke")
def revoke_token(site: ThisSite, user: Caller, token: str) -> Document:
    site.accounts.revoke(token, user)
    return {"next": "/tokens", "message": "Revoked."}


@router.get("/people")
def people(request: Request, site: ThisSite, _: Admin) -> Response:
    return page(request, "people.html", people=site.accounts.users())


@router.post("/people")
def add_person(site: ThisSite, admin: Admin, fields: Fields) -> Document:
    person = site.accounts.add_user(fields.get("name", "").strip(), "admin" in fields)
    return link_person(site, admin, person.name)


@router.get("/people/{name}")
def person(request: Request, site: ThisSite, _: Admin, name: str) -> Response:
    found = site.accounts.user(name)
    return page(request, "person.html", person=found, tokens=site.accounts.tokens(found))


@router.post("/people/{name}/tokens/{token}/revoke")
def revoke_persons_token(site: ThisSite, _: Admin, name: str, token: str) -> Document:
    site.accounts.revoke(token, site.accounts.user(name))
    return {"next": f"/people/{quote(name)}", "message": "Revoked."}


@router.post("/people/{name}/link")
def link_person(site: ThisSite, _: Admin, name: str) -> Document:
    link = site.accounts.sign_in_link(site.accounts.user(name))
    uses = "It works once, within a day, in a browser or as: acompose join LINK"
    return {"next": "/people", "message": f"Send this link to {name}. It replaces their last. {uses}", "secret": link}


@router.post("/people/{name}/rights")
def set_rights(site: ThisSite, _: Admin, name: str, fields: Fields) -> Document:
    site.accounts.set_admin(site.accounts.user(name), "admin" in fields)
    return {"next": "/people", "message": f"{name} is now {'an admin' if 'admin' in fields else 'a member'}."}


@router.post("/people/{name}/remove")
def remove_person(site: ThisSite, _: Admin, name: str) -> Document:
    site.accounts.remove_user(site.accounts.user(name))
    return {"next": "/people", "message": f"Removed {name}."}
