import json
from pathlib import Path

import pytest

from harness_adapters.protocol import Settings
from supervisor.home.settings import fingerprint, merged
from supervisor.home.staging import home_for, stage
from tests.rig.composer import world_of


@pytest.mark.parametrize(
    ("before", "users", "seats", "result"),
    [
        ({"a": 1}, {"a": 1}, {"a": 2, "b": 3}, {"a": 2, "b": 3}),
        ({"a": 1}, {"a": 5}, {"a": 2, "b": 3}, {"a": 5, "b": 3}),
        ({"a": 1}, {}, {"a": 1}, {}),
        ({"a": 1}, {"a": 1}, {}, {}),
        ({"t": {"a": 1}}, {"t": {"a": 1, "b": 2}}, {"t": {"a": 9}}, {"t": {"a": 9, "b": 2}}),
        ({"t": {"a": 1}}, {}, {"t": {"a": 1, "mine": 2}}, {"t": {"mine": 2}}),
        ({"a": 1}, {"a": True}, {"a": 7}, {"a": True}),
    ],
)
def test_a_seats_preference_stays_until_the_user_changes_that_key(before, users, seats, result):
    assert merged(Settings("f", "json", users), fingerprint(before), seats) == result


def test_fixed_keys_are_always_the_users():
    users = {"servers": {"ours": 1}}
    settings = Settings("f", "json", users, fixed=(("servers",), ("projects", "*", "servers")))
    seats = {"servers": {"planted": 1}, "projects": {"/p": {"servers": {"planted": 1}, "trusted": True}}}

    assert merged(settings, fingerprint(users), seats) == {**users, "projects": {"/p": {"trusted": True}}}


def test_a_fingerprint_holds_no_value():
    assert "hunter2" not in repr(fingerprint({"env": {"TOKEN": "hunter2"}, "args": ["hunter2"]}))


def test_a_new_home_takes_only_portable_choices_from_the_roles_others(machine):
    world = world_of(machine)

    def staged(role, workspace, grants, users):
        home = home_for(world, role, "tool", Path(workspace), grants)
        entry = Settings("s.json", "json", users, portable=(("model",), ("theme",)), portable_here=(("trust", "here"),))
        stage(world, home, Path(workspace), "step", [entry])
        return home / "s.json"

    chosen = {"model": "seats", "theme": "seats", "hooks": "planted", "trust": {"here": True}}
    staged("engineer", "/a", (), {"theme": "old"}).write_text(json.dumps(chosen))

    homes = [("engineer", "/a", "gh"), ("engineer", "/b", ()), ("writer", "/a", ())]
    assert [json.loads(staged(*home, {"theme": "new"}).read_text()) for home in homes] == [
        {"model": "seats", "theme": "new", "trust": {"here": True}},
        {"model": "seats", "theme": "new"},
        {"theme": "new"},
    ]
