import copy

import pytest

from policies.config.layers import layer_of
from policies.config.proposal import Proposal, apply_proposal
from policies.errors import Failure


def items(*entries):
    return {"languages": {"rust": {"items": list(entries)}}}


def item(name, **fields):
    return {"id": name, "kind": "rule", "text": "Do so.", "origin": "manual", **fields}


ORG = {"vcs": {"branch": {"convention": "{type}/{slug}"}}}
WORKSPACE = {
    **items(item("hard", enforced=True), item("soft")),
    "vision": {"statement": "Here.", "goals": ["One"]},
    "database": {"locked": True, "release": {"script": "ship"}},
}
CITED = {"origin": "research", "source": "https://guide.example/a", "confidence": 0.8}


def outcome(scope="workspace", **fields):
    document = copy.deepcopy(WORKSPACE) if scope == "workspace" else {}
    layers = [layer_of("org", ORG), layer_of("workspace", copy.deepcopy(WORKSPACE))]
    apply_proposal(Proposal(scope=scope, reason="Why.", **fields), layers, document)
    return document


def test_objects_merge_items_join_by_id_and_lists_are_replaced():
    values = {**items(item("new", **CITED)), "vision": {"goals": ["Two"]}}

    document = outcome(values=values, remove=["languages.rust.items.soft"])

    assert [each["id"] for each in document["languages"]["rust"]["items"]] == ["hard", "new"]
    assert document["vision"] == {"statement": "Here.", "goals": ["Two"]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"values": {"launch": {"pause": "never"}}}, "'launch' cannot be proposed"),
        ({"remove": ["launch.mcp.deny"]}, "'launch' cannot be proposed"),
        ({"values": {"locked": []}}, "'locked' cannot be proposed"),
        ({"values": {"vision": {"statement": None}}}, "is empty"),
        ({"values": {"sources": {}}}, "'sources' cannot be proposed"),
        ({"values": {"vcs": {"branch": {"convention": "x"}}}}, r"locked by managed.json \(org\)"),
        ({"values": items(item("hard", text="Do not.", enforced=True))}, "enforced by workspace.json"),
        ({"remove": ["languages"]}, "enforced by workspace.json"),
        ({"values": {"database": {"locked": False, "migrations": {"dir": "db"}}}}, "locked by workspace.json"),
        ({"remove": ["database.locked"]}, "locked by workspace.json"),
        ({"scope": "user", "values": items(item("hard", text="Mine.", enforced=True))}, "enforced by workspace.json"),
        ({"values": items(item("new", **CITED | {"source": "a book"}))}, "needs the page's URL"),
        ({"values": items(item("new", **CITED | {"confidence": None}))}, "and a confidence"),
        ({"values": items({"id": "new", "kind": "rule", "text": "Do so."})}, "origin is missing"),
        ({"values": {"vision": {"statment": "Typo."}}}, "did you mean 'statement'"),
        ({"values": {"languages": {"rust": {"items": "text"}}}}, "languages.rust.items"),
    ],
)
def test_what_a_seat_may_not_propose(fields, message):
    with pytest.raises(Failure, match=message):
        outcome(**fields)
