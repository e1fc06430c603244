import json
import threading

import httpx2
import jsonschema
import pytest

from supervisor.sync.protocol import MAX_BODY_BYTES
from tests.rig.machine import FIXTURES
from tests.rig.server import Server

VISION = {"vision": {"statement": "Fast"}}


def workspace(name, **sections):
    return {"workspace": {"id": name}, **sections}


@pytest.mark.parametrize("path", ["/api/org", "/api/user", "/api/workspaces/crud"])
def test_each_scope_is_created_read_changed_deleted_and_restored(server, path):
    client, document = server.client("crud", admin=True), workspace("crud", **VISION)

    first = client.save(path, document).headers["ETag"]
    second = client.put(path, json=workspace("crud"), headers={"If-Match": first}).headers["ETag"]
    assert client.get(path).json() == workspace("crud")
    assert client.get(path, headers={"If-None-Match": second}).status_code == 304
    third = client.delete(path, headers={"If-Match": second}).headers["ETag"]
    assert "workspace" not in client.get(path).json()
    client.post(f"{path}/history/{json.loads(first)}/restore", headers={"If-Match": third}).raise_for_status()

    assert client.get(path).json() == document
    assert [each["note"] for each in client.get(f"{path}/history").json()[:2]] == [
        f"Restored revision {json.loads(first)}",
        "Deleted",
    ]


def test_no_edit_is_silently_lost(server, admin):
    clients = [server.client("racer") for _ in range(6)]
    statuses = {}

    def write(number):
        body = {"vision": {"statement": str(number)}}
        statuses[number] = clients[number].put("/api/user", json=body, headers={"If-Match": '"0"'}).status_code

    threads = [threading.Thread(target=write, args=(number,)) for number in range(6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]

    assert sorted(statuses.values()) == [200, 412, 412, 412, 412, 412]
    assert statuses[int(clients[0].get("/api/user").json()["vision"]["statement"])] == 200
    for headers, status in (({}, 428), ({"If-Match": "*"}, 428), ({"If-None-Match": "*"}, 412)):
        assert clients[0].put("/api/user", json={}, headers=headers).status_code == status


def test_a_member_reaches_only_what_is_theirs(server, admin):
    owner, other = server.client("owner"), server.client("other")
    owner.save("/api/user", VISION)
    owner.save("/api/workspaces/private", workspace("private", **VISION))
    tag, place = {"If-Match": '"1"'}, "/api/workspaces/private"

    for method, path in [
        *((method, place) for method in ("GET", "PUT", "DELETE")),
        *(("GET", f"{place}/{part}") for part in ("history", "history/1", "members")),
        ("POST", f"{place}/history/1/restore"),
        ("PUT", f"{place}/members/other"),
        ("DELETE", f"{place}/members/owner"),
        ("GET", "/api/effective?workspace=private"),
        ("PUT", "/api/org"),
        ("DELETE", "/api/org"),
        ("POST", "/api/org/history/1/restore"),
    ]:
        assert other.request(method, path, json=workspace("private"), headers=tag).status_code == 403, (method, path)
    assert "Fast" not in other.get("/api/pull?workspace=private").text + admin.get("/api/user").text
    assert other.get("/api/workspaces").json() == []
    assert other.get("/api/org").status_code == admin.get(place).status_code == 200

    owner.put(f"{place}/members/other").raise_for_status()
    assert other.get("/api/pull?workspace=private").json()["workspace"]["document"]["vision"] == VISION["vision"]
    owner.delete(f"{place}/members/other").raise_for_status()
    assert other.get(place).status_code == 403


def test_a_value_that_the_org_locks_is_refused_or_kept_without_effect(server, admin):
    admin.save("/api/org", VISION)
    member, mine = server.client("locked"), {"vision": {"statement": "Slow"}}

    refused = member.put("/api/user", json=mine, headers={"If-Match": '"0"'})
    member.save("/api/user", mine, overruled="keep")
    effective = member.get("/api/effective").json()

    assert refused.status_code == 409 and "locked by managed.json (org)" in refused.json()["detail"]
    assert effective["config"] == VISION and "Statement: Fast" in effective["prompt"]
    assert effective["provenance"][0]["shadowed"][0]["value"] == "Slow"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"{nope", "not valid JSON"),
        (b"[]", "JSON object"),
        (b"", "JSON object"),
        (b"\xff", "UTF-8"),
        (b'{"a":' * 5000, "nested"),
        (b'{"a": NaN}', "NaN"),
        (b'{"launch": {}, "launch": {}}', "set twice"),
        (b'{"a": "\\ud800"}', "the body"),
        (b'{"token": "x"}', "harness's own settings"),
        (b'{"launch": {"sandbx": {}}}', "did you mean 'sandbox'"),
        (b'{"workspaceId": "bad", "launch": {"sandbox": {"allow": ["~/data", "dokcer"]}}}', "did you mean 'docker'"),
        (b'{"workspaceId": "bad", "launch": {"sandbox": {"network": {"allow": ["https://a.b"]}}}}', "no network entry"),
        (b'{"consolidated": {}}', "generated"),
        (b'{"workspace": {"id": "another"}}', "must be 'bad'"),
    ],
    ids=range(14),
)
def test_a_bad_document_gets_one_line(admin, body, said):
    answer = admin.put("/api/workspaces/bad", content=body, headers={"If-None-Match": "*"})

    assert answer.status_code == 422 and said in answer.json()["detail"]
    assert admin.get("/api/workspaces/bad").status_code == 404


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(admin):
    body = json.dumps({"vision": {"statement": "x" * MAX_BODY_BYTES}}).encode()

    for content in (body, iter([body[:1000], body[1000:]])):
        assert admin.put("/api/user", content=content, headers={"If-Match": '"0"'}).status_code == 413


def test_the_openapi_document_describes_the_config(admin):
    document = admin.get("/api/openapi.json").json()
    body = document["paths"]["/api/org"]["put"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator({**body, "components": document["components"]})

    validator.validate(json.loads((FIXTURES / "config/workspace.json").read_text()))
    assert not validator.is_valid({"worktrees": {"cleanup": "never"}})
    assert "workspace" in [
        each["name"] for each in document["paths"]["/api/workspaces/{workspace}"]["get"]["parameters"]
    ]


def test_a_kill_during_writes_loses_no_acknowledged_one(machine):
    with Server(machine) as server:
        acknowledged, enough = [], threading.Event()

        def write(name, client):
            for number in range(2000):
                body, tag = {"vision": {"statement": f"{name} {number}"}}, {"If-Match": f'"{number}"'}
                try:
                    client.put("/api/user", json=body, headers=tag).raise_for_status()
                except httpx2.TransportError:
                    return
                acknowledged.append((name, number + 1, body))
                if len(acknowledged) >= 40:
                    enough.set()

        clients = {name: server.client(name) for name in "abc"}
        writers = [threading.Thread(target=write, args=pair) for pair in clients.items()]
        [writer.start() for writer in writers]
        assert enough.wait(60)
        server.kill()
        [writer.join() for writer in writers]
        server.start()

        for name, number, body in acknowledged:
            assert clients[name].get(f"/api/user/history/{number}").json() == body
