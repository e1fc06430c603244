import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.config.layers import layer_of
from policies.config.trust import TrustState, launch_section_of, policy_in_force


def optional(**fields):
    return st.fixed_dictionaries({}, optional={"locked": st.booleans(), **fields})


NAMES = st.lists(st.sampled_from("abc"), unique=True)
SECTIONS = optional(
    pause=st.sampled_from(["always", "never", "changed"]),
    steps=optional(audit=st.sampled_from(["warn", "refuse"])),
    roles=NAMES,
    harnesses=NAMES,
    mcp=optional(deny=NAMES, callerScope=st.booleans()),
    sandbox=optional(
        mode=st.sampled_from(["auto", "landlock", "off"]),
        workspace=st.sampled_from(["write", "read"]),
        allow=NAMES,
        hide=NAMES,
        network=optional(allow=NAMES),
    ),
)


def layer(scope, section):
    return layer_of(scope, {"launch": section})


def standing(*sections, start=None):
    now = start or TrustState()
    for section in sections:
        now = now.after(launch_section_of(layer("workspace", section)))
    return now


def approved(section):
    return TrustState.approving(launch_section_of(layer("workspace", section)))


def policy(user=None, org=None, **checkout):
    personal = [layer(scope, section) for scope, section in (("org", org), ("user", user)) if section]
    return policy_in_force(personal, checkout)


def freedoms(result):
    """Everything that a policy lets a seat do, as one set."""
    rules, sandbox = result.rules, result.rules.sandbox
    lists = {"role": rules.roles, "harness": rules.harnesses, "host": sandbox.network and sandbox.network.allow}
    switches = {
        "skip a pause": rules.pause != "always",
        "skip every pause": rules.pause == "never",
        "go unaudited": rules.steps.get("audit") != "refuse",
        "bring servers": rules.mcp.caller_scope,
        "write": sandbox.workspace != "read",
        "weak sandbox": sandbox.mode in ("landlock", "off"),
        "bare compose": sandbox.mode in (None, "off"),
        "no sandbox": sandbox.mode == "off",
    }
    return {
        *(name for name, on in switches.items() if on),
        *((kind, name) for kind, names in lists.items() for name in ("abcd" if names is None else names)),
        *(("server", name) for name in "abc" if name not in rules.mcp.deny),
        *(("see", name) for name in "abc" if name not in sandbox.hide),
        *(("grant", name) for name in sandbox.allow),
    }


@given(SECTIONS, SECTIONS, SECTIONS, SECTIONS)
def test_an_untrusted_checkout_never_widens(org, user, workspace, repo):
    with_checkout = policy(user, org, workspace=standing(workspace), repo=standing(repo))

    assert freedoms(with_checkout) <= freedoms(policy(user, org))


@given(SECTIONS, SECTIONS, st.booleans(), st.lists(SECTIONS | st.just({}), min_size=1, max_size=3))
def test_no_later_content_loosens_what_a_checkout_said(user, first, trusted, later):
    start = approved(first) if trusted else standing(first)
    before, after = policy(user, workspace=start), policy(user, workspace=standing(*later, start=start))

    # Once trust ends, the user's own preferences count again, but only within the checkout's limits.
    assert freedoms(after) <= freedoms(before)
    assert after.locks.keys() >= policy(user, workspace=standing(first)).locks.keys()


@given(SECTIONS, SECTIONS, SECTIONS, st.booleans())
def test_no_scope_undoes_the_org(org, user, workspace, trusted):
    alone = policy(org=org)
    result = policy(user, org, workspace=approved(workspace) if trusted else standing(workspace))

    for key, value in launch_section_of(layer("org", org)).values.items():
        found = result.rules.model_dump(mode="json", by_alias=True)
        for word in key.split("."):
            found = found[word]
        assert set(found) >= set(value) if key in ("mcp.deny", "sandbox.hide") else found == value
    assert result.locks.items() >= alone.locks.items()


def test_narrowing_needs_no_trust_and_gives_no_notice():
    section = {"roles": ["a"], "mcp": {"deny": ["db"]}, "sandbox": {"workspace": "read", "hide": [".env"]}}

    result = policy(workspace=standing(section))

    assert (result.rules.roles, result.rules.sandbox.workspace, result.notices) == (("a",), "read", ())


def test_widening_waits_for_trust_and_is_named():
    section = {"sandbox": {"mode": "off", "allow": ["ssh"]}}

    (notice,) = policy(workspace=standing(section)).notices

    assert "sandbox.mode" in notice and "sandbox.allow" in notice and "agent-compose trust" in notice
    assert policy(workspace=approved(section)).rules.sandbox.allow == ("ssh",)


def test_going_back_to_approved_content_does_not_lift_a_newer_limit():
    loose, tight = {"sandbox": {"allow": ["gh"]}}, {"sandbox": {"allow": ["gh"], "hide": [".env"]}}

    assert policy(workspace=standing(tight, loose, start=approved(loose))).rules.sandbox.hide == (".env",)


def test_a_trusted_repo_lock_does_not_undo_what_a_deleted_workspace_file_locked():
    workspace = standing({}, start=approved({"sandbox": {"mode": "auto", "locked": True}}))

    result = policy(workspace=workspace, repo=approved({"sandbox": {"mode": "off", "locked": True}}))

    assert result.rules.sandbox.mode == "auto"


@pytest.mark.parametrize(
    ("user", "checkout", "both"),
    [
        (["*.github.com"], ["api.github.com", "evil.com"], ("api.github.com",)),
        (["api.github.com"], ["*.com"], ("api.github.com",)),
        (["*.github.com"], ["evilgithub.com"], ()),
    ],
)
def test_domain_lists_meet(user, checkout, both):
    def section(domains):
        return {"sandbox": {"network": {"allow": domains}}}

    assert policy(section(user), workspace=standing(section(checkout))).rules.sandbox.network.allow == both
