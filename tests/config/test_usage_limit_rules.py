"""Who has the last word on `launch.limits`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.config.layers import layer_of
from policies.config.trust import TrustState, launch_section_of, policy_in_force
from policies.config.usage_limits import UsageLimits, amounts_typed, flag_of, limits_in_force
from policies.errors import BadInput, UsageError
from supervisor.base.invocation import LIMIT_FLAGS, launch_words, parse


def layer(scope, **limits):
    return layer_of(scope, {"launch": {"limits": limits}})


def checkout(*sections, trusted=False):
    state = TrustState()
    for limits in sections:
        state = state.after(launch_section_of(layer("workspace", **limits)))
    return {"workspace": TrustState.approving(state.last) if trusted else state}


@settings(max_examples=40)
@given(st.lists(st.none() | st.integers(1, 2000), min_size=3, max_size=3), st.booleans())
def test_the_lowest_of_all_scopes_holds(sizes, trusted):
    org, user, workspace = ({"memory": f"{size}M"} if size else {} for size in sizes)

    policy = policy_in_force([layer("org", **org), layer("user", **user)], checkout(workspace, trusted=trusted))

    given_sizes = [size << 20 for size in sizes if size]
    assert policy.rules.limits.amounts() == ({"memory": min(given_sizes)} if given_sizes else {})


def test_a_checkout_takes_back_its_own_limit_only_with_trust():
    edits = ({"dollars": 1, "minutes": 5}, {"dollars": 9})

    before, after = (policy_in_force([layer("user", dollars=3)], checkout(*edits, trusted=each)) for each in (0, 1))

    assert before.rules.limits.amounts() == {"dollars": 1, "minutes": 5}
    assert len(before.notices) == 2 and all("trust" in notice for notice in before.notices)
    assert after.rules.limits.amounts() == {"dollars": 3}
    assert after.notices == ("workspace.json (workspace) cannot raise launch.limits.dollars above 3",)


def test_a_flag_passes_neither_a_lock_nor_the_parent():
    policy = policy_in_force([layer("org", dollars=5), layer("user", minutes=10, processes=50)], {})

    limits = limits_in_force(policy, {"dollars": 2, "minutes": 60}, {"processes": 20, "children": 2})

    assert limits == {"dollars": 2, "minutes": 60, "processes": 20, "children": 2}
    with pytest.raises(BadInput, match=r"locked by managed\.json \(org\)\); give at most 5$"):
        limits_in_force(policy, {"dollars": 6}, {})
    with pytest.raises(BadInput, match=r"--memory 2G is over the limit of the seat .* at most 1\.5G$"):
        limits_in_force(policy, amounts_typed({"memory": "2gb"}), {"memory": 1536 << 20})


def test_each_key_has_a_flag_that_survives_being_passed_on():
    keys = [field.alias or name for name, field in UsageLimits.model_fields.items()]
    words = [f"{flag_of(key)}={number}" for number, key in enumerate(keys, 1)] + ["engineer", "shell"]

    assert {flag_of(key): key for key in keys} == LIMIT_FLAGS
    assert launch_words(parse(["launch", *words])[0]) == words


@pytest.mark.parametrize(
    ("key", "value"),
    [("memory", 4096), ("memory", "0"), ("minutes", 0), ("minutes", True), ("dollars", "nan"), ("children", 1.5)],
)
def test_a_value_that_means_nothing_is_refused(key, value):
    with pytest.raises(BadInput, match=f"launch.limits.{key}: should be"):
        layer("user", **{key: value})
    with pytest.raises(UsageError, match=f"^--{key} should be"):
        amounts_typed({key: str(value)})
