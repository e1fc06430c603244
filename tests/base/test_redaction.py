import pytest

from supervisor.base.redaction import redacted, without_values

TOKEN = "ghp_" + "Zebra0123456789" * 2


@pytest.mark.parametrize("value", ["fix the bug", 'it\'s "mine"', "don't stop", "买下斑马", "K=v", "a\nb", TOKEN])
def test_a_quoted_value_is_left_out_even_if_the_reason_was_cut(value):
    reason = f"your org's list lacks {value!r}"

    assert without_values(f"{reason}; use 'gh'") == "your org's list lacks '...'; use 'gh'"
    assert without_values(reason[:-1]) == "your org's list lacks '...'"


def test_names_and_paths_stay():
    reason = "unknown role 'enginer' (did you mean 'engineer'?); see '/home/ada/.oxagen/user.json' or '*.example.com'"

    assert without_values(reason) == reason


def test_a_refused_grant_that_is_no_name_is_left_out():
    body = {"event": "grant", "action": "refused", "grant": "env:KEY=hunter2", "reason": "env:KEY=hunter2 is no grant"}

    assert redacted(body) == body | {"grant": "...", "reason": "... is no grant"}
