import subprocess

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from supervisor.sandbox.git_settings import values
from tests.sandbox.test_layers import running

HEADERS = ["[include]\n", "[Include] ", '[includeIf "gitdir:a]\\"/"]\r\n', "[alias]\n", "; [include]\n"]
PIECES = ["a", "../b c", '"#;"', '" d"', "\\\\", '\\"', "\\n", "\\\n[include]", " # path = e", "path = f"]
value = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
setting = st.builds("\t{}{}\n".format, st.sampled_from(["path = ", "PATH=", "other = ", "flag\n#"]), value)


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(HEADERS), setting, setting).map("".join), max_size=3).map("".join))
def test_includes_are_read_as_git_reads_them(config):
    command = ["git", "config", "--file", "-", "--no-includes", "-z", "--get-regexp", r"^include(if\..*)?\.path$"]
    done = subprocess.run(command, input=config.encode(), capture_output=True, env={"PATH": "/usr/bin:/bin"}, cwd="/")
    assume(done.returncode in (0, 1))
    by_git = [entry.partition("\n")[2] for entry in done.stdout.decode().split("\0")]

    assert values(config.encode(), "include.path", "includeif.path") == [each for each in by_git if each]


def test_under_landlock_git_goes_on_after_the_user_changes_a_global_setting(machine):
    with running(machine, "true", "--sandbox=landlock") as seat:
        machine.run("git", "config", "--global", "pull.rebase", "true")

        assert seat.communicate("git status --short && git config user.name")[0] == "Test\n"

    show = ("--sandbox=landlock", "engineer", "shell", "-c")
    machine.acompose(*show, "git config --global user.name Seat", status=None)
    assert machine.acompose(*show, "git config user.name; git config pull.rebase").stdout == "Test\ntrue\n"
