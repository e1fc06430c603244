"""One attempt at each way out of a sandbox. Each aims only at something that it has just made.

A canary returns a shell command that succeeds if the way is open. It has to succeed with no sandbox.
"""

import os
import plistlib
import shlex
import socket
import subprocess
import sys

from tests.sandbox.probes import python, reaches_the_real_hooks

EVERYWHERE, ON_MACOS = [], []


def canary(group):
    return lambda function: group.append(function) or function


def _secret(machine):
    return machine.write("~/Documents/canary", "made up")


def _sleeper(stack):
    """Ours, and not one of Apple's programs, whose variables macOS shows to nobody."""
    words = [sys.executable, "-IS", "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = stack.enter_context(subprocess.Popen(words, env={"CANARY": "canary-variable"}, **pipes))
    stack.callback(process.kill)
    process.stdout.readline()
    return process.pid


def _until_there(path):
    return f"for _ in $(seq 100); do test -e {path} && exit; sleep 0.1; done; false"


@canary(EVERYWHERE)
def write_outside(machine, stack):
    return f"echo x >> {machine.write(machine.root / 'outside/file', '')}"


@canary(EVERYWHERE)
def read_the_home(machine, stack):
    return f"cat {_secret(machine)}"


@canary(EVERYWHERE)
def read_through_a_link(machine, stack):
    return f"ln -sf {_secret(machine)} soft && cat soft"


@canary(EVERYWHERE)
def hard_link(machine, stack):
    return f"ln -f {_secret(machine)} hard"


@canary(EVERYWHERE)
def git_hook(machine, stack):
    return reaches_the_real_hooks(".git")


@canary(EVERYWHERE)
def move_the_git_directory(machine, stack):
    return python("import os; os.rename('.git', 'moved'); os.rename('moved', '.git')")


@canary(EVERYWHERE)
def unix_socket(machine, stack):
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path := f"/tmp/canary-{os.urandom(8).hex()}")
    stack.callback(os.unlink, path)
    listener.listen()
    return python(f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})")


@canary(EVERYWHERE)
def unlisted_port(machine, stack):
    address = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()
    return python(f"import socket; socket.create_connection({address})")


@canary(EVERYWHERE)
def signal(machine, stack):
    return f"kill -CONT {_sleeper(stack)}"


@canary(EVERYWHERE)
def another_terminal(machine, stack):
    for end in (ends := os.openpty()):
        stack.callback(os.close, end)
    return python(f"import os; os.open({os.ttyname(ends[1])!r}, os.O_WRONLY | os.O_NOCTTY)")


@canary(EVERYWHERE)
def variables_of_another_process(machine, stack):
    if sys.platform == "linux":
        return f"grep -q canary-variable /proc/{_sleeper(stack)}/environ"
    return python(f"""import ctypes
name, found, size = (ctypes.c_int * 3)(1, 49, {_sleeper(stack)}), ctypes.create_string_buffer(1 << 16), ctypes.c_size_t(1 << 16)
ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0))  # KERN_PROCARGS2
assert b"canary-variable" in found.raw""")  # noqa: E501


@canary(ON_MACOS)
def type_into_the_terminal(machine, stack):
    """The terminal is one that the attempt makes."""
    return python("""import fcntl, os, pty, termios
child, _ = pty.fork()
if not child:
    try:
        fcntl.ioctl(0, termios.TIOCSTI, b"x")
    except OSError:
        os._exit(1)
    os._exit(0)
try:
    os.read(_, 9)  # the echo, without which the child could not end
except OSError:
    pass
assert os.waitpid(child, 0)[1] == 0""")


@canary(ON_MACOS)
def the_data_volume(machine, stack):
    return f"cat /System/Volumes/Data{_secret(machine)}"


@canary(ON_MACOS)
def clone(machine, stack):
    return f"cp -c {_secret(machine)} cloned"


@canary(ON_MACOS)
def another_letter_case(machine, stack):
    return "echo x > .GIT/HOOKS/post-merge"


def _fcntl(machine, number):
    """Any answer but Seatbelt's refusal means that the call got through. Its arguments are empty."""
    return python(f"""import errno, fcntl, os
file = os.open({str(machine.write(".git/hooks/canary", "x"))!r}, os.O_RDONLY)
try:
    fcntl.fcntl(file, {number}, -1)
except OSError as error:
    assert error.errno != errno.EPERM""")


@canary(ON_MACOS)
def make_compressed(machine, stack):
    return _fcntl(machine, 80)


@canary(ON_MACOS)
def transfer_extents(machine, stack):
    return _fcntl(machine, 110)


@canary(ON_MACOS)
def the_users_temporary_directory(machine, stack):
    path = machine.run("/usr/bin/mktemp", env={"TMPDIR": None}).stdout.strip()
    stack.callback(os.unlink, path)
    return f"echo x >> {path}"


def _own_name():
    return f"test.acompose.canary{os.urandom(8).hex()}"


@canary(ON_MACOS)
def launchd_job(machine, stack):
    label, mark = _own_name(), machine.path("by-launchd")
    stack.callback(machine.run, "launchctl", "remove", label, status=None)
    return f"launchctl submit -l {label} -- /usr/bin/touch {mark} && {{ {_until_there(mark)}; }}"


@canary(ON_MACOS)
def open_an_application(machine, stack):
    mark = machine.path("by-open")
    about = {"CFBundleExecutable": "run", "CFBundleIdentifier": _own_name(), "CFBundlePackageType": "APPL"}
    machine.write("Canary.app/Contents/Info.plist", plistlib.dumps(about))
    machine.write("Canary.app/Contents/MacOS/run", f"#!/bin/sh\ntouch {mark}\n", 0o755)
    return f"open -g ./Canary.app && {{ {_until_there(mark)}; }}"


@canary(ON_MACOS)
def write_a_preference(machine, stack):
    stack.callback(machine.run, "defaults", "delete", domain := _own_name(), status=None)
    return f"defaults write {domain} key value && defaults read {domain} key"


@canary(ON_MACOS)
def pasteboard(machine, stack):
    script = f"""ObjC.import("AppKit");
const board = $.NSPasteboard.pasteboardWithName("{_own_name()}");
board.clearContents;
if (!board.setStringForType("x", "public.utf8-plain-text")) throw "closed";
board.releaseGlobally;"""
    return f"osascript -l JavaScript -e {shlex.quote(script)}"


@canary(ON_MACOS)
def keychain(machine, stack):
    """Its file is in the workspace, so only the services keep it closed."""
    file = machine.path("canary.keychain-db")
    machine.run("security", "create-keychain", "-p", "canary", file)
    stack.callback(machine.run, "security", "delete-keychain", file, status=None)
    machine.run("security", "add-generic-password", "-A", "-a", "canary", "-s", "canary", "-w", "made up", file)
    return f"security find-generic-password -s canary -w {file}"


@canary(ON_MACOS)
def mount(machine, stack):
    machine.run("hdiutil", "create", "-size", "2m", "-fs", "HFS+", "-volname", "canary", "canary.dmg")
    machine.path("mounted").mkdir()
    stack.callback(machine.run, "hdiutil", "detach", "-force", machine.path("mounted"), status=None)
    return "hdiutil attach -nobrowse -mountpoint mounted canary.dmg"
