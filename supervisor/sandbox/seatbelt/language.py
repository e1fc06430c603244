"""Statements of a Seatbelt profile. It imports built-in modules only.

The last rule that matches wins, but one that names an operation may beat one that covers it with `*`. So an operation
is denied and allowed again by the same name, and a rule that names a part of it comes after all of those.
"""

_READ = "file-read*"
_WRITE = "file-write* file-link file-clone file-ioctl"
# Each level has all that the ones before it have.
LEVELS = ("closed", "read", "connect", "write")


def quoted(path: object) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def change(path: object, before: str, level: str) -> list[str]:
    """What takes a path, and all beneath it, from one level to another."""
    old, new, place = LEVELS.index(before), LEVELS.index(level), f"(subpath {quoted(path)})"
    steps = [f"{_READ} {place}", f"network-outbound (remote unix-socket {place})", f"{_WRITE} {place}"]
    return [f"({'allow' if new > old else 'deny'} {step})" for step in steps[min(old, new) : max(old, new)]]


def stays_put(path: object) -> list[str]:
    """For a writable path. A link in its place would have the next launch open whatever that names."""
    place = f"(literal {quoted(path)})"
    return [
        f"(deny file-write-unlink (require-all {place} (vnode-type DIRECTORY)))",
        f"(deny file-write-create (require-all {place} (vnode-type SYMLINK)))",
    ]
