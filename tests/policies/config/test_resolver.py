import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.config.edits import Locked, edited, set_value
from policies.config.layers import FILE_NAMES, layer_of
from policies.config.resolver import claims_of, resolve
from policies.errors import BadInput

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.none() | st.integers(0, 3) | st.lists(st.integers(0, 1), max_size=1),
    lambda inner: st.fixed_dictionaries({}, optional={"a": inner, "b": inner, "locked": st.booleans()}),
    max_leaves=5,
)
PATHS = st.lists(KEYS, min_size=1, max_size=3).map(".".join)
ITEM = st.fixed_dictionaries(
    {"id": KEYS, "kind": st.just("rule"), "origin": st.just("manual"), "text": KEYS},
    optional={"locked": st.booleans(), "enforced": st.booleans()},
)
ITEMS = st.fixed_dictionaries({"items": st.none() | st.lists(ITEM, unique_by=lambda item: item["id"])})
DOCUMENTS = st.fixed_dictionaries(
    {},
    optional={
        "a": VALUES,
        "b": VALUES,
        "locked": st.lists(PATHS | st.just("languages"), max_size=2),
        "languages": st.none() | st.fixed_dictionaries({"py": st.none() | ITEMS}),
    },
)
STACKS = st.tuples(*[DOCUMENTS] * 4).map(lambda each: list(map(layer_of, FILE_NAMES, each)))


def resolved(**documents):
    return resolve([layer_of(scope, document) for scope, document in documents.items()])


def item(name, text="x", **rest):
    return {"id": name, "kind": "rule", "origin": "manual", "text": text, **rest}


def python(*items):
    return {"languages": {"python": {"items": list(items)}}}


@given(STACKS, st.integers(1, 3))
def test_no_lower_scope_changes_or_removes_a_locked_value(layers, count):
    whole = resolve(layers)

    for path, provenance in resolve(layers[:count]).leaves.items():
        if provenance.winner.lock:
            assert whole.find(".".join(path)) == (path, provenance.winner.value)
            assert whole.leaves[path].winner.layer is provenance.winner.layer


@given(STACKS)
def test_every_org_value_holds(layers):
    whole = resolve(layers)

    for path, claim in claims_of(layers[0]):
        assert whole.find(".".join(path)) == (path, claim.value)


@given(STACKS)
def test_explain_agrees_with_get(layers):
    whole = resolve(layers)

    for path, claim in claims_of(layer_of("user", whole.data)):
        dotted = ".".join(path)
        (explained,) = whole.explain(dotted)
        assert explained.winner.value == whole.find(dotted)[1] == claim.value
        assert resolve([explained.winner.layer]).find(dotted)[1] == claim.value


@given(STACKS, PATHS, st.integers(4, 5))
def test_a_write_to_the_most_specific_scope_takes_effect_or_is_refused(layers, dotted, value):
    try:
        document = edited(layers, "repo", {}, lambda document: set_value(document, dotted, value))
    except Locked:
        unchecked = {}
        set_value(unchecked, dotted, value)
        assert (resolve([*layers[:3], layer_of("repo", unchecked)]).find(dotted) or [0, 0])[1] != value
    else:
        assert resolve([*layers[:3], layer_of("repo", document)]).find(dotted)[1] == value


def test_preferences_go_to_the_most_specific_scope_and_locks_to_the_highest():
    said = {scope: {"free": scope, "held": scope, "locked": ["held"]} for scope in ("user", "workspace", "repo")}

    assert resolved(**said).data == {"free": "repo", "held": "user"}


def test_a_lock_covers_only_what_its_file_sets():
    user = {"locked": ["vcs"], "vcs": {"branch": {"convention": "a"}}}
    repo = {"vcs": {"branch": {"convention": "b", "protected": ["main"]}}}

    assert resolved(user=user, repo=repo).data["vcs"]["branch"] == {"convention": "a", "protected": ["main"]}


def test_a_locked_entry_locks_its_list_and_a_locked_section_its_values():
    user = {"commands": {"test": [{"run": "a", "locked": True}]}, "packageManagers": {"locked": True, "node": "a"}}
    repo = {"commands": {"test": [{"run": "b"}]}, "packageManagers": {"node": "b"}}

    config = resolved(user=user, repo=repo).config

    assert (config.commands.test[0].run, config.package_managers) == ("a", {"node": "a"})


def test_items_join_by_id_and_win_whole():
    user = python(item("a", "user", source="s"), item("b", "user", enforced=True))

    resolution = resolved(user=user, repo=python(item("c"), item("b", "repo"), item("a", "repo")))

    assert resolution.find("languages.python.items")[1] == [
        item("a", "repo"),
        item("b", "user", enforced=True),
        item("c"),
    ]
    assert resolution.explain("languages.python.items.1.text")[0].reason == "enforced by user.json (user)"


def test_sources_and_denials_add_up_even_under_a_lock():
    def said(word):
        return {
            "sources": {"user": {"skills": [word]}},
            "launch": {"mcp": {"deny": [word]}, "sandbox": {"hide": [word]}},
        }

    resolution = resolved(org=said(".a/b"), repo=said("c"))

    for path in ("sources.user.skills", "launch.mcp.deny", "launch.sandbox.hide"):
        assert resolution.find(path)[1] == [".a/b", "c"]
    assert resolution.explain("sources.user.skills..a/b")[0].winner.layer.scope == "org"


def test_flat_and_nested_identity_are_one_value():
    resolution = resolved(org={"org": {"slug": "acme"}}, workspace={"orgSlug": "other", "workspaceId": "w"})

    assert (resolution.find("orgSlug")[1], resolution.config.workspace.id) == ("acme", "w")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"token": "x"}, "'token' belongs"),
        ({"Launch": {}}, "write it as 'launch'"),
        ({"launch ": {}}, "write it as 'launch'"),
        ({"lauch": {"limits": {"minutes": 5}}}, "write it as 'launch'"),
        ({"launch.limits.minutes": 5}, "nest each part"),
        ({"limits": {"idleMinutes": 5}}, "move it into 'launch'"),
        ({"sandbox": {"hide": [".env"], "locked": True}}, "move it into 'launch'"),
        ({"launch": {"limits": {"locked": "true"}}}, "launch.limits.locked: should be true or false"),
        ({"commands": {"Gate": [{"run": "make"}]}}, "did you mean 'gate'"),
        ({"launch": {"mcp": {"deni": []}}}, "did you mean 'deny'"),
        ({"launch": {"steps": {"audti": "refuse"}}}, "did you mean 'audit'"),
        ({"commands": {"test": [{"run": " "}]}}, "commands.test.0.run: should not be empty"),
        ({"commands": {"test": "pytest"}}, "commands.test: should be a"),
        ({"vcs": {"locked": "true"}}, "vcs.locked"),
        ({"locked": True}, "locked"),
        ({"version": 2}, "version"),
        (python(item("a"), item("a")), "'a' is used 2 times"),
        (python(item("a", "")), "needs text or doc"),
        (python(item("a", enforced="yes")), "enforced"),
        (python(item("a", confidence=2)), "confidence"),
    ],
)
def test_an_invalid_document_names_its_key(document, message):
    with pytest.raises(BadInput, match=message):
        layer_of("user", document)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"Team": {"report": True}}, "write it as 'team'"),
        ({"team": {"max_age_hours": 24}}, "did you mean 'maxAgeHours'"),
        ({"team": {"reports": True}}, "did you mean 'report'"),
        ({"team": {"maxAgeHours": True}}, "should be a number"),
    ],
)
def test_a_mistyped_duty_of_the_teams_machines_is_refused(document, message):
    with pytest.raises(BadInput, match=message):
        layer_of("org", document)


def test_other_tools_keys_of_similar_names_are_kept():
    document = {"sandbox": {"image": "debian"}, "limits": {"minutes": 5, "pages": 2}, "launcher": {"port": 1}}

    assert layer_of("user", document).values == document
