import sys


def test_no_library_is_looked_up_by_name(machine):
    """The macOS loader searches the working directory, as LD_LIBRARY_PATH makes the Linux one do here."""
    machine.write("libc.dylib", "not a library")
    code = """
import os, sys
sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and print(args[0]))
sys.platform = sys.argv[1]
from supervisor.base import kernel
print(kernel.call("getpid") == os.getpid())
"""

    for platform in ("linux", "darwin"):
        done = machine.run(sys.executable, "-I", "-c", code, platform, env={"LD_LIBRARY_PATH": "."})

        assert done.stdout.split() == ["None", "True"]
