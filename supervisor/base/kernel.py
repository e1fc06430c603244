"""The Linux calls that `os` lacks. The `ctypes` package costs a quarter of a launch, so this uses its C core."""

import os
import sys

from policies import IS_MACOS
from supervisor.base.cpython import ctypes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
# Calls this recent have the same number on every processor.
OPEN_TREE, MOVE_MOUNT, PIDFD_OPEN, MOUNT_SETATTR = 428, 429, 434, 442
_LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 444, 445, 446
_LANDLOCK_FILE_RIGHTS = 0b111 | 0b111 << 14
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 4, 22, 38
_CAP_SETFCAP = 31

# For each processor: the audit id of each instruction set that it runs, and ioctl's numbers there.
_IOCTL_NUMBERS: dict[str, dict[int, tuple[int, ...]]] = {
    "x86_64": {0xC000003E: (16, 0x40000000 | 514), 0x40000003: (54,)},
    "aarch64": {0xC00000B7: (29,), 0x40000028: (54,)},
    "riscv64": {0xC00000F3: (29,)},
}
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
# For each processor: the audit id of its own instruction set, and socket's number there.
_SOCKET_NUMBERS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
_IO_URING_SETUP, _X32_CALLS, _AF_UNIX = 425, 0x40000000, 1
_LOAD, _EQUALS, _AT_LEAST, _GIVE = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE = (_GIVE, 0, 0, 0x7FFF0000), (_GIVE, 0, 0, 0x00050001)


class _Int(ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "i"


class _Function(ctypes.CFuncPtr):
    _flags_ = ctypes.FUNCFLAG_CDECL | ctypes.FUNCFLAG_USE_ERRNO
    _restype_ = _Int


# The C library that is already loaded. A name would be searched for, on macOS in the working directory too.
_LIBC = ctypes.dlopen(None)  # type: ignore[arg-type]
_functions: "dict[str, Any]" = {}


def call(name: str, *args: "int | bytes | None", about: str | None = None) -> int:
    """Call a function of the C library that returns -1 and sets errno on failure."""
    if name not in _functions:
        _functions[name] = _Function(ctypes.dlsym(_LIBC, name))
    result: int = _functions[name](*args)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), about or name)
    return result


def words(size: int, *values: int) -> bytes:
    """A C struct whose members are all `size` bytes."""
    return b"".join([value.to_bytes(size, sys.byteorder) for value in values])


def give_up_privileges() -> None:
    """With no-new-privs an exec cannot bring capabilities back. Root keeps the one that nested namespaces need."""
    kept = 1 << _CAP_SETFCAP if os.geteuid() == 0 else 0
    header = words(4, 0x20080522, 0)
    try:
        call("capset", header, words(4, kept, kept, 0, 0, 0, 0))
    except PermissionError:  # a root that never had it
        call("capset", header, words(4, 0, 0, 0, 0, 0, 0))
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def forbid_tracing() -> None:
    call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def may_have_user_namespaces() -> bool:
    """False is certain. Only trying tells, since a setting, a limit or a seccomp filter can each forbid them."""
    if not (child := os.fork()):
        try:
            call("unshare", CLONE_NEWUSER)
        except OSError:
            os._exit(1)
        finally:
            os._exit(0)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 1
    except ChildProcessError:  # the caller ignores SIGCHLD
        return True


def landlock_abi() -> int:
    try:
        return call("syscall", _LANDLOCK_CREATE_RULESET, None, 0, 1) if not IS_MACOS else 0
    except OSError:
        return 0


def landlock(handled: int, scoped: int, rules: list[tuple[str, int]]) -> None:
    ruleset = call("syscall", _LANDLOCK_CREATE_RULESET, words(8, handled, 0, scoped), 24, 0, about="Landlock")
    for path, rights in rules:
        try:
            # A link that has taken a path's place since planning must not earn its target the rights.
            opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        if os.fstat(opened).st_mode & 0o170000 != 0o040000:
            rights &= _LANDLOCK_FILE_RIGHTS
        if rights:
            call("syscall", _LANDLOCK_ADD_RULE, ruleset, 1, words(8, rights) + words(4, opened), 0, about=path)
        os.close(opened)
    call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0, about="Landlock")
    os.close(ruleset)


def terminal_filter() -> bytes:
    """A seccomp program that refuses the ioctls which type into a terminal. Empty on an unknown processor."""
    calls = [(abi, number) for abi, numbers in _IOCTL_NUMBERS.get(os.uname().machine, {}).items() for number in numbers]
    program = []
    for index, (abi, number) in enumerate(calls):
        to_request = 4 * (len(calls) - index - 1) + 1
        program += [(_LOAD, 0, 0, 4), (_EQUALS, 0, 2, abi), (_LOAD, 0, 0, 0), (_EQUALS, to_request, 0, number)]
    program += [_ALLOW, (_LOAD, 0, 0, 24), (_EQUALS, 2, 0, _TIOCSTI), (_EQUALS, 1, 0, _TIOCLINUX), _ALLOW, _REFUSE]
    return _assembled(program) if calls else b""


def network_filter() -> bytes:
    """A seccomp program that refuses all sockets but Unix ones. Empty on an unknown processor."""
    if os.uname().machine not in _SOCKET_NUMBERS:
        return b""
    abi, socket = _SOCKET_NUMBERS[os.uname().machine]
    # Other instruction sets and io_uring have ways of their own to a socket.
    program = [(_LOAD, 0, 0, 4), (_EQUALS, 0, 7, abi), (_LOAD, 0, 0, 0), (_AT_LEAST, 5, 0, _X32_CALLS)]
    program += [(_EQUALS, 4, 0, _IO_URING_SETUP), (_EQUALS, 0, 2, socket), (_LOAD, 0, 0, 16), (_EQUALS, 0, 1, _AF_UNIX)]
    return _assembled([*program, _ALLOW, _REFUSE])


def _assembled(program: list[tuple[int, int, int, int]]) -> bytes:
    return b"".join([words(2, code) + words(1, yes, no) + words(4, value) for code, yes, no, value in program])


def install_filter(program: bytes) -> None:
    if not program:
        return
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    held = (_Int * (len(program) // 4)).from_buffer_copy(program)
    call("prctl", _PR_SET_SECCOMP, 2, words(8, len(program) // 8, ctypes.addressof(held)), 0, 0, about="seccomp")
