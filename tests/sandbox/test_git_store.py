"""Whatever the user and seats do in turn, a merge lets no command or login across and loses nobody's change."""

import os
import subprocess
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.sandbox.git_store.store import GitStore

LOGIN = "https://me:hunter2secret@git.invalid/app"
HARMLESS, COMMANDS = ("user.name", "branch.b.description"), ("core.pager", "alias.a")
change = st.tuples(st.sampled_from(["user", "seat"]), st.sampled_from(HARMLESS + COMMANDS), st.booleans())


def git_config(file, *words):
    done = subprocess.run(["git", "config", "--file", file, *words], capture_output=True, text=True, cwd="/")
    return done.stdout


def read(file):
    return dict(line.split("=", 1) for line in git_config(file, "--list").splitlines())


@settings(max_examples=40)
@given(st.lists(change | st.sampled_from(["tidy", "approve", "discard"]), max_size=10))
def test_each_side_ends_with_what_the_rules_say(steps):
    with tempfile.TemporaryDirectory() as top:
        os.mkdir(directory := f"{os.path.realpath(top)}/.git")
        store = GitStore(f"{top}/state", directory)
        files = {"user": f"{directory}/config", "seat": f"{store.seats}/{store.copy_of('config')}"}
        git_config(files["user"], "remote.origin.url", LOGIN)
        users, seats = {}, {}
        with store:
            store.merge(["config"])

        for number, step in enumerate(steps):
            with store:
                if step == "tidy":
                    store.tidy_unless_in_use()
                elif step == "approve":
                    store.approve(store.waiting())
                    users = dict(seats)
                elif step == "discard":
                    store.discard()
                    seats = dict(users)
                else:
                    who, key, is_set = step
                    value = f"{who} {number}" if is_set else None
                    git_config(files[who], *([key, value] if is_set else ["--unset", key]))
                    if who == "seat" or users.get(key) != value:
                        seats[key] = value
                    if who == "user" or key in HARMLESS:
                        users[key] = value
                assert store.merge()

        real, copy = read(files["user"]), read(files["seat"])
        for found, wanted in ((real, users), (copy, seats)):
            assert [found.get(key) for key in HARMLESS + COMMANDS] == [wanted.get(key) for key in HARMLESS + COMMANDS]
        assert real["remote.origin.url"] == LOGIN and "hunter2" not in str(copy)
