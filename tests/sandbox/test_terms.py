import pytest

from policies.config.launch_policy import LaunchPolicy, LaunchRules
from policies.errors import BadInput
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import Terms
from supervisor.sandbox.resolution import terms_for


def terms(rules=None, locked=(), role=None, mode=None, allow=(), needs=None, parent=None):
    policy = LaunchPolicy(LaunchRules(sandbox=rules or {}), {f"sandbox.{key}": "the org" for key in locked})
    return terms_for(policy, role and ReachRules(**role), mode, allow, needs or {}, parent, str)


def test_limits_add_up_over_policy_role_and_parent():
    combined = terms(
        {"hide": ["a"], "network": {"allow": ["*.a.com"]}},
        role={"hide": ["b"], "workspace": "write"},
        parent=Terms("auto", read_only=True, hide=("c",), network=("x.a.com", "b.com")),
    )

    assert (combined.hide, combined.read_only, combined.network) == (("a", "b", "c"), True, ("x.a.com",))


@pytest.mark.parametrize(
    ("given", "mode"),
    [
        ({"role": {"mode": "off"}}, "off"),
        ({"role": {"mode": "off"}, "rules": {"hide": ["a"]}}, "auto"),
        ({"role": {"mode": "off"}, "rules": {"mode": "auto"}, "locked": ["mode"]}, "auto"),
        ({"mode": "off", "rules": {"mode": "auto"}}, "off"),
        ({"mode": "auto", "parent": Terms("landlock")}, "landlock"),
    ],
)
def test_who_chooses_the_mode(given, mode):
    assert terms(**given).mode == mode


@pytest.mark.parametrize(
    "given",
    [
        {"mode": "off", "rules": {"hide": ["a"]}, "locked": ["hide"]},
        {"allow": ["/database"], "rules": {"allow": ["/data"]}, "locked": ["allow"]},
        {"allow": ["net:b.com"], "rules": {"network": {"allow": ["a.com"]}}, "locked": ["network.allow"]},
        {"allow": ["ssh"], "parent": Terms("auto")},
    ],
)
def test_a_flag_beyond_a_lock_or_a_parent_refuses(given):
    with pytest.raises(BadInput, match="leave"):
        terms(**given)


def test_a_ceiling_closes_what_the_role_and_its_servers_want_and_says_so():
    combined = terms({"allow": ["gh"]}, ["allow"], role={"allow": ["ssh"]}, needs={"docker": "a server"})

    assert list(combined.allow) == ["gh"]
    assert [notice.split(",")[0] for notice in combined.notices] == ["ssh", "docker"]


@pytest.mark.parametrize(
    ("ceiling", "within", "beyond"),
    [
        ("read:/data", "read:/data/a", ["/data", "/data/a", "read:/database", "read:/"]),
        ("/data", "read:/data/a", ["read:/other"]),
        ("env:A_TOKEN", "env:A_TOKEN", ["env:A_TOKEN_2", "env:a_token"]),
    ],
)
def test_locks_and_a_parent_bound_variables_and_read_paths(ceiling, within, beyond):
    for bound in ({"rules": {"allow": [ceiling]}, "locked": ["allow"]}, {"parent": Terms("auto", allow={ceiling: ""})}):
        assert list(terms(allow=[within], **bound).allow) == [ceiling]
        for grant in beyond:
            with pytest.raises(BadInput, match="beyond"):
                terms(allow=[grant], **bound)


def test_a_locked_network_leaves_variables_and_read_paths_to_the_user():
    grants = ["env:A_TOKEN", "read:/data"]

    assert list(terms({"network": {"allow": []}}, ["network.allow"], allow=grants).allow) == grants
