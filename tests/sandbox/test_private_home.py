"""A seat's home has the user's tools and settings at their real paths, and nothing else of theirs."""

import pytest

from tests.rig.lived_in import secrets_in
from tests.rig.ordinary import each_account
from tests.sandbox.probes import set_rules

SEARCH = "grep -Rsh . ~/.. $TMPDIR --exclude-dir=.agent-compose; true"


def seat(machine, script, *flags, role="engineer", **options):
    return machine.acompose(*flags, role, "shell", "-c", script, **options).stdout


@each_account
@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_no_file_gives_a_secret_away(machine, mode):
    assert secrets_in(seat(machine, SEARCH, "--sandbox", mode)) == set()


def test_settings_are_there_less_their_secret_values(machine):
    seen = seat(machine, "unset FAVOURITE_COLOUR; . ~/.bashrc; echo $FAVOURITE_COLOUR; cat ~/.npmrc; git st; greet")

    assert seen.splitlines() == [
        "green",
        "fund=false",
        "@shop:registry=https://npm.invalid/",
        "The user's own hook ran.",
    ]


def test_what_a_seat_writes_serves_the_repositorys_next_seat_and_nobody_else(machine):
    machine.write("~/.cache/uv/users", "warm")
    seat(machine, "mkdir ~/.tool; echo a >~/.tool/state; echo b >~/.cache/uv/fetched; echo c >>~/.cache/uv/users")
    show = "cat ~/.tool/state ~/.cache/uv/fetched ~/.cache/uv/users; true"

    assert seat(machine, show, role="reviewer") == "a\nb\nwarm"
    assert seat(machine, show, cwd=machine.path("~/code/blog")) == "warm"
    assert machine.run("sh", "-c", show).stdout == "warm"


def test_what_a_read_only_role_writes_is_dropped(machine):
    seat(machine, "touch ~/note", role="reviewer")

    seat(machine, "test ! -e ~/note")


def test_a_deletion_and_a_remade_directory_last(machine):
    seat(machine, "mkdir -p ~/.a ~/.b; touch ~/.a/old ~/.a/kept ~/.b/old")
    seat(machine, "rm -r ~/.a/old ~/.b; mkdir ~/.b; touch ~/.b/new")

    assert seat(machine, "cd; find .a .b -type f | sort").split() == [".a/kept", ".b/new"]


def test_the_users_later_settings_and_installs_win(machine):
    machine.write("~/.pyenv/versions/.keep", "")
    seat(
        machine, "git config --global user.name Seat; echo seat >~/.vimrc; cd ~/.pyenv/versions; mkdir 3; touch 3/seats"
    )
    assert seat(machine, "git config user.name; cat ~/.vimrc; ls ~/.pyenv/versions/3") == "Test\nseat\nseats\n"

    machine.write("~/.vimrc", "user\n")
    machine.write("~/.pyenv/versions/3/users", "")

    assert seat(machine, "cat ~/.vimrc; ls ~/.pyenv/versions/3") == "user\nusers\n"


def test_a_link_in_the_layer_leads_no_later_mount_to_the_real_home(machine):
    seat(machine, "mkdir -p ~/.cache; ln -s ~/Documents ~/.cache/uv; ln -s ~/Documents ~/.cache/pip")
    machine.write("~/.cache/uv/users", "warm")

    assert seat(machine, "cat ~/.cache/uv/* ~/.cache/pip/*; true") == "warm"


def test_a_relative_hide_covers_the_repositorys_other_checkouts(machine):
    set_rules(machine, hide=[".env"])
    machine.run(
        "sh", "-c", "git commit --allow-empty -m Start; git worktree add ../project-a; git worktree add ../project-b"
    )
    for checkout in ("project", "project-b"):
        machine.write(f"~/{checkout}/.env", "hidden\n")
        machine.write(f"~/{checkout}/notes", "shown\n")

    seen = seat(machine, "cat ../project/.env ../project-b/.env ../project*/notes", cwd=machine.path("~/project-a"))

    assert seen == "shown\nshown\n"


@pytest.mark.parametrize("prefix", ["", "read:"])
def test_a_grant_of_a_missing_path_warns_until_it_is_created(machine, prefix):
    path = machine.path("~/results")
    launch = ("--allow", f"{prefix}{path}", "--allow", "ssh", "engineer", "shell", "-c", "true")

    for _ in ("cold", "warm"):
        (warning,) = [line for line in machine.acompose(*launch).stderr.splitlines() if "create it first" in line]
        assert str(path) in warning
    path.mkdir()
    assert "create it first" not in machine.acompose(*launch).stderr


def test_the_model_is_told_to_make_no_worktree_beside_the_workspace(machine):
    machine.inventory()
    machine.probe("claude")
    machine.acompose("engineer", "claude")

    texts = [path.read_text() for path in machine.state.rglob("*.md") if path.is_file()]
    assert any("Make no git worktree or clone beside the workspace" in text for text in texts)
