"""What the server refuses in the org's document."""

import json

import pytest

from tests.rig.team import publish, report
from tests.webapp.test_seat_pages import text_of


def refusal(admin, document):
    answer = admin.put("/api/org", json=document, headers={"If-Match": admin.get("/api/org").headers["ETag"]})
    assert answer.status_code == 422
    return answer.json()["detail"]


def test_a_policy_names_only_roles_that_somebody_has(server, admin):
    package, policy = publish(server.machine), {"launch": {"roles": ["auditor", "engineer"]}}
    assert "nobody has the role 'auditor'" in refusal(admin, policy)
    wiki = {"command": "wiki", "env": {"WIKI_TOKEN": "${WIKI_TOKEN}"}, "x-aos": {"roles": ["auditor"]}}

    launch = {**policy["launch"], "limits": {"dollars": 5}}
    admin.save("/api/org", {"launch": launch, "team": {"packages": [package], "mcpServers": {"wiki": wiki}}})

    shown = text_of(server.session("reader").get("/preview?role=auditor"))
    for part in ("Count every coin.", "double-entry", "wiki runs wiki, with WIKI_TOKEN=${WIKI_TOKEN}", "Network Open"):
        assert part in shown
    assert "Usage limits dollars: 5" in shown
    assert "nobody has the role 'auditor'" in refusal(admin, policy)
    assert "no such commit" in refusal(admin, {"team": {"packages": [{**package, "commit": "1" * 40}]}})
    assert "no directory 'x'" in refusal(admin, {"team": {"packages": [{**package, "path": "x"}]}})
    broken = refusal(admin, {"team": {"packages": [publish(server.machine, role="not a slug", name="broken")]}})
    assert "broken/person.yaml" in broken and ".agent-compose" not in broken
    report(server.client("reader"), roles=["my-own"])
    admin.save("/api/org", {"launch": {"roles": ["my-own"]}})


def test_a_members_form_refuses_a_role_that_nobody_has_and_their_push_may_bring_one(server, admin):
    def typed(role):
        return server.session("typist").post("/user/json?revision=0", data={"text": json.dumps(policy(role))})

    def policy(role):
        return {"launch": {"roles": [role]}}

    assert "did you mean 'engineer'" in typed("enginer").json()["detail"]
    typed("engineer").raise_for_status()
    server.client("typist").save("/api/user", policy("just-made"))


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"roles": {}}, "use team.packages"),
        ({"mcpServers": {}}, "use team.mcpServers"),
        ({"team": {"reports": True}}, "did you mean 'report'"),
        ({"team": {"report": "yes"}}, "team.report"),
        ({"team": {"maxAgeHours": 0}}, "greater than 0"),
        ({"team": {"packages": [{"url": "/r.git", "commit": "main"}]}}, "whole commit id"),
        ({"team": {"packages": [{"url": "--upload-pack=x", "commit": "1" * 40}]}}, "git address"),
        ({"team": {"packages": [{"url": "ext::x", "commit": "1" * 40}]}}, "git address"),
        ({"team": {"packages": [{"url": "/r.git", "commit": "1" * 40, "path": "../x"}]}}, "inside the repository"),
        ({"team": {"mcpServers": {"a": {"args": ["x"]}}}}, "needs a command or a url"),
        ({"team": {"mcpServers": {"a": {"command": "x", "env": {"API_TOKEN": "k3j4h5g6f7d8s9a0"}}}}}, "a secret"),
        ({"team": {"mcpServers": {"a": {"command": "x --api-key k3j4h5g6f7d8s9a0"}}}}, "a secret"),
        ({"team": {"mcpServers": {"a": {"url": "https://a.example", "bearerToken": "abc"}}}}, "a secret"),
        ({"team": {"mcpServers": {"a": {"command": "x", "x-aos": {"roles": ["enginer"]}}}}}, "nobody has"),
    ],
    ids=range(14),
)
def test_what_would_hand_out_nothing_or_a_secret_is_refused(admin, document, said):
    assert said in refusal(admin, document)


def test_an_id_in_the_orgs_identity_stops_no_workspace(server, admin):
    browser = server.session("admin")
    assert 'name="workspace.id"' not in browser.get("/org/identity").text
    admin.save("/api/org", {"workspace": {"id": "everything"}})

    server.session("maker").post("/workspaces", data={"id": "mine"}).raise_for_status()

    assert 'name="workspace.id"' in browser.get("/org/identity").text
    browser.post("/workspaces/mine/members", data={"name": "admin"})
    assert "still has" in browser.post("/workspaces/mine/members", data={"name": "admin", "remove": ""}).text
