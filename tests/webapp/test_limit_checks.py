import json
from contextlib import closing

from supervisor.webapp.database import Database


def test_the_api_and_the_forms_refuse_a_limit_that_matches_nothing(server, admin):
    tag = admin.get("/api/org").headers["ETag"]
    revision = tag.strip('W/"')

    api = admin.put("/api/org", json={"launch": {"harnesses": ["cluade"]}}, headers={"If-Match": tag})
    form = server.session("admin").post(f"/org/launch?revision={revision}", data={"launch.mcp.deny": "- prod-*"})

    assert api.status_code == 422 and "did you mean 'claude'" in api.text
    assert form.json()["field"] == "launch.mcp.deny" and 'write ["prod-*"]' in form.json()["detail"]
    assert admin.get("/api/org").headers["ETag"] == tag


def test_stored_mistakes_are_shown_and_can_be_mended_one_by_one(server, admin):
    stored = {"launch": {"harnesses": ["cluade"], "mcp": {"deny": ["a b"]}}}
    admin.save("/api/org", {"vision": {"statement": "Replaced below."}})
    with closing(Database(server.machine.state / "server/config.db")) as database:
        database.run("UPDATE revisions SET document = ? WHERE document LIKE '%Replaced below%'", json.dumps(stored))
    browser = server.session("admin")

    assert "unknown harness" in browser.get("/org/json").text
    assert "cluade" in browser.get("/org/launch").text
    admin.save("/api/org", {"launch": {**stored["launch"], "harnesses": ["claude"]}})
    assert "unknown harness" not in browser.get("/org/json").text


def test_the_form_takes_usage_limits_as_numbers_and_sizes(server, admin):
    browser, revision = server.session("admin"), admin.get("/api/org").headers["ETag"].strip('W/"')
    typed = {"launch.limits.dollars": "2.5", "launch.limits.children": "4", "launch.limits.memory": "4G"}

    refused = browser.post(f"/org/launch?revision={revision}", data=typed | {"launch.limits.memory": "4096"})
    browser.post(f"/org/launch?revision={revision}", data=typed)

    assert refused.json()["field"] == "launch.limits.memory" and "Usage limits" in browser.get("/org/launch").text
    assert admin.get("/api/org").json()["launch"] == {"limits": {"dollars": 2.5, "children": 4, "memory": "4G"}}
