import re

import pytest
from fastapi.openapi.utils import get_openapi

from supervisor.webapp import account_pages, api, config_pages, preview_page, seat_pages, team_api

ROUTES = [
    (method.upper(), re.sub(r"\{\w+\}", "1", path))
    for module in (api, account_pages, config_pages, preview_page, seat_pages, team_api)
    for path, methods in get_openapi(title="t", version="1", routes=module.router.routes)["paths"].items()
    for method in methods
    if path != "/login"
]


def test_no_route_but_login_answers_without_a_token(server):
    client = server.client()
    client.headers["Origin"] = server.url
    others = [("GET", path) for path in ("/api/openapi.json", "/openapi.json", "/docs", "/static/app.css", "/api")]

    assert len(ROUTES) > 40
    for method, path in ROUTES + others:
        answer = client.request(method, path)
        assert answer.status_code == 401 or (answer.headers["Location"], answer.text) == ("/login", ""), path
    assert "default-src 'none'" in client.get("/login").raise_for_status().headers["Content-Security-Policy"]


@pytest.mark.parametrize("host", ["example.com", "127.0.0.1.example.com", "localhost.example.com:80", ""])
def test_a_foreign_host_header_is_refused(admin, host):
    assert [admin.get(path, headers={"Host": host}).status_code for path in ("/api/org", "/login")] == [421, 421]


def test_a_change_needs_our_origin_and_the_key_beside_the_cookie(server):
    browser = server.session("forms")
    cookie = next(iter(browser.cookies.values()))

    def add_token(**headers):
        return browser.post("/tokens", data={"label": "x"}, headers=headers).status_code

    assert [add_token(Origin=origin) for origin in ("http://127.0.0.1:1", "null", "")] == [403] * 3
    assert [add_token(**{"X-Write-Key": key}) for key in ("", "wrong", cookie)] == [403] * 3
    assert add_token() == 200
    assert browser.post("/login", data={"token": cookie}).status_code == 401
    assert browser.get("/api/user", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401


def test_pages_keep_a_member_to_what_is_theirs(server, admin):
    admin.save("/api/workspaces/1", {"workspace": {"id": "1"}})
    browser = server.session("plain")

    for method, path in ROUTES:
        if path.startswith(("/people", "/seats/allow", "/workspaces/1")) or (method, path[:4]) == ("POST", "/org"):
            path = re.sub(r"^(/org|/workspaces/1)/1$", r"\1/vision", path)
            answer = browser.request(method, path, params={"revision": 1}, data={"text": "{}"})
            assert answer.status_code == 403, (method, path)
    with server.accounts() as accounts:
        foreign = accounts.tokens(accounts.user("admin"))[-1].id
    assert browser.post(f"/tokens/{foreign}/revoke").status_code == 422
    assert admin.get("/api/org").status_code == 200


def test_signing_out_ends_the_session_on_the_server(server):
    browser = server.session("leaver")
    cookies = dict(browser.cookies)

    browser.post("/logout").raise_for_status()
    browser.cookies.update(cookies)

    assert browser.get("/tokens").status_code == 303
