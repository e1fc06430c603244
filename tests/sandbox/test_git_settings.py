import subprocess

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from supervisor.sandbox.git_settings import values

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
