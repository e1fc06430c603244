"""No scope, flag, role or grant widens a locked limit."""

import json
from functools import reduce
from math import inf
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from policies.config.launch_policy import LaunchRules
from policies.config.layers import CHECKOUT_SCOPES, FILE_NAMES, layer_of
from policies.config.trust import TrustState, launch_section_of, policy_in_force
from policies.errors import BadInput
from policies.sandbox import domains
from policies.sandbox.limits import LIMITS
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import policy_asks
from supervisor.sandbox.resolution import terms_for

ORG, USER, WORKSPACE = "~/.oxagen/managed.json", "~/.oxagen/user.json", ".oxagen/workspace.json"
GRANTS = ["net:*", "net:b.test", "gh", "/data", "docker", "codex", "env:KEY"]
WAYS_OUT = {"docker", "tmux", "desktop", "keyring"}
HOSTS = ["a.test", "b.test", "x.a.test"]
COUNTED, SIZED = ("minutes", "idleMinutes", "dollars", "processes", "children"), ("memory", "tmp")
USAGE = (*COUNTED, *SIZED)


def keys_of(model, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        inner = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        key = prefix + (field.alias or name)
        yield from keys_of(inner, f"{key}.") if inner else [key]


def some(choices):
    return st.lists(st.sampled_from(choices), unique=True, max_size=2)


KEYS = list(keys_of(LaunchRules))
VALUES = {
    "pause": st.sampled_from(["always", "changed", "never"]),
    "checkpoints": st.booleans(),
    **{f"limits.{key}": st.sampled_from([10, 20]) for key in COUNTED},
    **{f"limits.{key}": st.sampled_from(["1G", "2G"]) for key in SIZED},
    "steps": st.sampled_from([{"audit": "refuse"}, {"audit": "warn"}]),
    "roles": some("abc"),
    "harnesses": some("abc"),
    "mcp.deny": some("abc"),
    "mcp.callerScope": st.booleans(),
    "sandbox.mode": st.sampled_from(["off", "auto", "landlock"]),
    "sandbox.workspace": st.sampled_from(["read", "write"]),
    "sandbox.allow": some(GRANTS),
    "sandbox.hide": some("abc"),
    "sandbox.network.allow": some([*HOSTS, "*.a.test"]),
    "sandbox.secrets": some(HOSTS).map(lambda hosts: {"KEY": hosts}),
}


def freedoms(policy, terms):
    """What a seat may do, by the key that limits it."""
    rules, is_open = policy.rules, terms.mode == "off"
    escapes = is_open or not WAYS_OUT.isdisjoint(terms.allow)
    amounts = rules.limits.amounts()
    lists = [terms.network or (), *terms.network_ceilings]
    hosts = {host for host in HOSTS if domains.allowed(terms.network or (), host, 443)}
    hosts |= {f"private {h}" for h in hosts if all(domains.may_connect(each, h, 443, "10.0.0.1") for each in lists)}
    all_hosts = {*HOSTS, *(f"private {host}" for host in HOSTS), "codex"}
    return {
        "pause": {"always": set(), "changed": {"some"}, "never": {"some", "all"}}[rules.pause],
        "checkpoints": set() if rules.checkpoints else {"cannot be undone"},
        **{f"limits.{key}": {n for n in (15, 25, 3 << 29, 3 << 30) if n < amounts.get(key, inf)} for key in USAGE},
        "steps": {"unaudited"} if rules.steps.get("audit") != "refuse" else set(),
        "roles": set("abc" if rules.roles is None else rules.roles),
        "harnesses": set("abc" if rules.harnesses is None else rules.harnesses),
        "mcp.deny": set("abc") - set(rules.mcp.deny if policy.forbids_caller_scope() else ()),
        "mcp.callerScope": {"own servers"} if rules.mcp.caller_scope else set(),
        "sandbox.mode": {"auto": set(), "landlock": {"weak"}, "off": {"weak", "none"}}[terms.mode],
        "sandbox.workspace": {"write"} if escapes or not terms.read_only else set(),
        "sandbox.allow": set(GRANTS if is_open else terms.allow),
        "sandbox.hide": set("abc") - set(() if escapes else terms.hide),
        "sandbox.secrets": {*HOSTS, "its value"}
        if escapes or "KEY" not in terms.secrets or "env:KEY" in terms.allow
        else {host for host in HOSTS if domains.allowed(terms.secrets["KEY"], host, 443)},
        "sandbox.network.allow": all_hosts
        if escapes or terms.network is None
        else hosts | ({"codex"} & {*terms.allow}),
    }


def nested(values):
    section = {}
    for key, value in values.items():
        *parents, leaf = key.split(".")
        reduce(lambda mapping, parent: mapping.setdefault(parent, {}), parents, section)[leaf] = value
    return section


def governed(files, trusted=CHECKOUT_SCOPES):
    layers = [layer_of(scope, files[scope]) for scope in FILE_NAMES if scope in files]
    standing = {True: TrustState.approving, False: TrustState().after}
    checkout = [each for each in layers if each.scope in CHECKOUT_SCOPES]
    return policy_in_force(
        [each for each in layers if each not in checkout],
        {each.scope: standing[each.scope in trusted](launch_section_of(each)) for each in checkout},
    )


SECTIONS = st.fixed_dictionaries({}, optional=VALUES).map(nested)


def test_every_key_of_launch_is_covered():
    assert sorted(VALUES) == sorted(KEYS)


def test_every_sandbox_key_but_the_mode_and_the_grants_is_in_the_table_of_limits():
    assert {*LIMITS, "mode", "allow"} == set(keys_of(ReachRules))


@pytest.mark.parametrize("key", LIMITS)
@given(data=st.data())
def test_a_limit_that_is_set_reaches_the_terms_from_policy_role_and_parent(key, data):
    written = nested({key: data.draw(VALUES[f"sandbox.{key}"])})
    rules, nothing = ReachRules(**written), governed({})
    expected = [LIMITS[key].term] if LIMITS[key].is_set(rules) else []

    by_policy = terms_for(governed({"user": {"launch": {"sandbox": written}}}), None, None, [], {}, None, str)
    by_role = terms_for(nothing, rules, None, [], {}, None, str)
    by_parent = terms_for(nothing, None, None, [], {}, by_role, str)

    assert [list(terms.limits) for terms in (by_policy, by_role, by_parent)] == [expected] * 3


@pytest.mark.parametrize("key", KEYS)
@settings(max_examples=80)
@given(data=st.data())
def test_nothing_widens_a_locked_limit(key, data):
    scopes = list(FILE_NAMES)
    locker = data.draw(st.sampled_from(scopes))
    files = {locker: {"locked": [f"launch.{key}"], "launch": nested({key: data.draw(VALUES[key])})}}
    alone = governed(files)
    limit = freedoms(alone, terms_for(alone, None, None, [], {}, None, str))[key]
    for scope in (scope for scope in scopes[1:] if scope != locker):
        outranked = scopes.index(scope) > scopes.index(locker)
        locks = ["launch"] if outranked and data.draw(st.booleans()) else []
        files[scope] = {"locked": locks, "launch": data.draw(SECTIONS)}
    # A limit needs no trust, but a list of grants that is not trusted grants nothing.
    policy = governed(files, data.draw(some(CHECKOUT_SCOPES)))
    role = ReachRules(**data.draw(SECTIONS).get("sandbox", {}))
    needs = dict.fromkeys(data.draw(some(GRANTS)), "policy")
    flags = data.draw(st.none() | VALUES["sandbox.mode"]), data.draw(some(GRANTS))

    for mode, allow in ((None, []), (flags[0], []), (None, flags[1])):
        try:
            terms = terms_for(policy, role, mode, allow, needs, None, str)
        except BadInput:
            assert mode or allow
            continue
        everything = freedoms(governed({}), terms._replace(mode="off"))[key]
        assert freedoms(policy, terms)[key] <= limit or limit >= everything
    assert policy_asks(policy) or not policy_asks(alone)


def test_hosts_that_the_locking_file_grants_are_part_of_its_limit():
    policy = governed({"org": {"launch": {"sandbox": {"allow": ["net:b.test"], "network": {"allow": ["a.test"]}}}}})

    assert terms_for(policy, None, None, [], {}, None, str).network == ("a.test", "b.test")


@pytest.mark.parametrize("limit", [{"network": {"allow": ["a.test"]}}, {"hide": ["a"]}, {"workspace": "read"}])
@pytest.mark.parametrize("grant", sorted(WAYS_OUT))
def test_only_the_locking_file_grants_a_way_out(limit, grant):
    user = {"launch": {"sandbox": {"allow": [grant, "gh"]}}}
    locked = governed({"org": {"launch": {"sandbox": limit}}, "user": user})
    granted = governed({"org": {"launch": {"sandbox": {**limit, "allow": [grant]}}}})
    unlocked = governed({"user": {"launch": {"sandbox": {**limit, "allow": [grant]}}}})

    assert list(terms_for(locked, None, None, [], {grant: "a server"}, None, str).allow) == ["gh"]
    with pytest.raises(BadInput, match=r"locked by managed\.json"):
        terms_for(locked, None, None, [grant], {}, None, str)
    for policy in (granted, unlocked):
        assert list(terms_for(policy, None, None, [grant], {}, None, str).allow) == [grant]


def test_a_trusted_file_makes_no_exception_to_a_higher_untrusted_files_lock():
    files = {
        "workspace": {"locked": ["launch"], "launch": {"sandbox": {"hide": ["a"]}}},
        "repo": {"locked": ["launch"], "launch": {"sandbox": {"hide": ["b"], "allow": ["docker"]}}},
    }

    assert terms_for(governed(files, ["repo"]), None, None, [], {}, None, str).allow == {}


def test_another_harnesss_grant_brings_no_host_past_a_locked_network(machine):
    machine.write(ORG, {"launch": {"sandbox": {"network": {"allow": ["a.test"]}}}})
    machine.write(USER, {"launch": {"sandbox": {"allow": ["codex"]}}})

    done = machine.acompose("engineer", "shell", "-c", "true")

    assert "codex, wanted by policy, stays closed" in done.stderr
    assert machine.audit("launch")[-1]["sandbox"]["network"] == ["a.test"]


@pytest.mark.parametrize("file", [ORG, WORKSPACE])
def test_a_callers_own_servers_do_not_skip_a_locked_denial(machine, file):
    machine.inventory()
    machine.write(file, {"locked": ["launch"], "launch": {"mcp": {"deny": ["prod-*"]}}})
    machine.write(USER, {"launch": {"mcp": {"callerScope": True}}})
    words = ["--dry-run", "engineer", "claude", "--mcp-config=own.json"]

    assert (
        "launch.mcp.deny cannot be held for servers of your own (locked by" in machine.acompose(*words, status=1).stderr
    )
    machine.write(file, {"locked": ["launch"], "launch": {"mcp": {"deny": ["prod-*"], "callerScope": True}}})
    machine.acompose("trust", "--yes")
    machine.acompose(*words)


def test_a_users_grant_does_not_lift_the_orgs_network_limit(machine):
    machine.write(ORG, {"launch": {"sandbox": {"network": {"allow": ["a.test"]}}}})
    machine.write(USER, {"launch": {"sandbox": {"allow": ["net:*"]}}})

    done = machine.acompose("engineer", "shell", "-c", "true")

    assert "net:*, wanted by policy, stays closed" in done.stderr
    assert machine.audit("launch")[-1]["sandbox"]["network"] == ["a.test"]


@pytest.mark.parametrize(
    ("limit", "launch"), [({"hide": ["~/.ssh"]}, ["--", "sh"]), ({"allow": []}, ["engineer", "shell"])]
)
def test_a_users_mode_off_does_not_lift_the_orgs_limit(machine, limit, launch):
    key = machine.write("~/.ssh/made-up", "SECRET")
    machine.write(ORG, {"launch": {"sandbox": limit}})
    machine.write(USER, {"launch": {"sandbox": {"mode": "off"}}})

    assert machine.acompose(*launch, "-c", f"cat {key}; echo ran").stdout == "ran\n"


def test_a_checkouts_locked_hide_beats_the_flag_and_keeps_an_approval_that_lacks_the_lock(machine):
    machine.write(WORKSPACE, {"launch": {"pause": "never", "sandbox": {"locked": True, "hide": [".env"]}}})
    machine.acompose("trust", "--yes")
    ledger = json.loads(machine.read(machine.state / "trust.json"))
    for terms in next(iter(ledger["standings"].values())).values():
        terms["locked"] = []
    machine.write(machine.state / "trust.json", ledger)

    refused = machine.acompose("--sandbox", "off", "engineer", "shell", "-c", "true", status=1)

    assert "launch.sandbox.hide (locked by workspace.json (workspace))" in refused.stderr
    assert "not trusted" not in machine.acompose("config", "doctor").stdout
