"""A seat changes its own copy of a git config. Only branch tracking and new network remotes reach the real one.

git is never run on the copy, which is the seat's to fill. Lines that are not just as git writes them are passed over.
"""

import os
import time

from supervisor.handoff.mounts import MAX_CONFIG_BYTES, Beside, read_config
from supervisor.handoff.system import read_regular

Settings = dict[tuple[bytes, bytes, bytes], bytes]
"""Values by section, subsection and key."""

_KEYS = {b"branch": (b"remote", b"pushremote", b"merge", b"rebase"), b"remote": (b"url", b"fetch")}
_PLAIN = bytes(range(0x30, 0x3A)) + bytes(range(0x41, 0x5B)) + bytes(range(0x61, 0x7B)) + bytes(range(0x80, 0x100))
_REBASE_VALUES = (b"true", b"false", b"merges", b"interactive")
_LOCK_TRIES = 50
_MAX_NEW_REMOTES = 20


class ConfigCopy:
    def __init__(self, real: str, directory: int, name: str, began_as: bytes) -> None:
        self._real = real
        self._directory = directory
        self._name = name
        self._real_was = self._copy_was = began_as

    def _read_copy(self) -> bytes | None:
        try:
            return read_regular(self._name, MAX_CONFIG_BYTES, self._directory, os.O_NOFOLLOW)
        except OSError:
            return None

    def reconcile(self) -> None:
        real, copy = read_config(self._real), self._read_copy()
        if real is None or copy is None:
            return
        changed_outside = real != self._real_was
        try:
            if copy != self._copy_was:
                real = self._carry_over(self._copy_was, copy) or real
            if changed_outside:
                self._replace_copy(copy := real)
        except OSError:
            return  # the next event tries again
        self._real_was, self._copy_was = real, copy

    def _carry_over(self, before: bytes, after: bytes) -> bytes | None:
        if settings_in(before) == settings_in(after):
            return None
        with Beside(self._real) as (directory, name):
            _take_lock(directory, f"{name}.lock")
            try:
                # In place, because a rename would detach the mount that pins this file in every seat.
                with open(os.open(name, os.O_RDWR | os.O_NOFOLLOW, dir_fd=directory), "r+b", buffering=0) as file:
                    real = file.readall()
                    updated = carried_over(real, before, after)
                    if updated != real:
                        os.pwrite(file.fileno(), updated.ljust(len(real), b"\n"), 0)  # valid even if we die here
                        file.truncate(len(updated))
                    return updated
            finally:
                os.unlink(f"{name}.lock", dir_fd=directory)

    def _replace_copy(self, data: bytes) -> None:
        staged = f"staged-{os.urandom(4).hex()}"
        with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._directory), "wb") as file:
            file.write(data)
        os.replace(staged, self._name, src_dir_fd=self._directory, dst_dir_fd=self._directory)


def _take_lock(directory: int, name: str) -> None:
    for _ in range(_LOCK_TRIES):
        try:
            os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory))
            return
        except FileExistsError:
            time.sleep(0.002)
    raise FileExistsError(name)


def _is_plain(text: bytes, extra: bytes) -> bool:
    return bool(text) and not text.translate(None, _PLAIN + extra) and not text.startswith(b"-")


def _lines(config: bytes) -> "list[tuple[bytes, tuple[bytes, bytes] | None, bytes, bytes]]":
    """Each line, with its section if that is one of ours, and its key and value if it has them."""
    lines, section = [], None
    for line in config.split(b"\n"):
        key, _, value = line.strip().partition(b" = ")
        if key.startswith(b"["):
            kind, _, name = line.strip()[1:].removesuffix(b'"]').partition(b' "')
            section = (kind, name) if kind in _KEYS and _is_plain(name, b"._/+@=,-") else None
            key = b"["
        lines.append((line, section, key.lower(), value))
    return lines


def settings_in(config: bytes) -> Settings:
    lines = _lines(config)
    return {(*section, key): value for _, section, key, value in lines if section and key in _KEYS[section[0]]}


def _is_network_url(value: bytes) -> bool:
    """A path, or a helper such as `ext::`, would run the seat's hooks or commands at the user's next push."""
    login, colon, rest = value.partition(b":")
    is_scp = colon and b"@" in login and b"/" not in login and not rest.startswith(b":")
    return _is_plain(value, b"._/:@~+%-") and bool(is_scp or value.startswith((b"https://", b"ssh://")))


def _is_new_remote(name: bytes, real: bytes) -> bool:
    """A second URL would get every push, however the user spelt the first. And git dies on a bad refspec."""
    headers = real.lower().translate(None, b' \t"\\.')
    is_taken = b"[remote%s]" % name.lower().replace(b".", b"") in headers
    is_valid = _is_plain(name, b"._-") and b".." not in name and not name.startswith(b".")
    return is_valid and not name.endswith((b".", b".lock")) and not is_taken


def carried_over(real: bytes, before: bytes, after: bytes) -> bytes:
    """`real` with the harmless ones among the changes from `before` to `after`."""
    old, new, current = settings_in(before), settings_in(after), settings_in(real)
    remotes = {name for kind, name, key in current if (kind, key) == (b"remote", b"url")}
    changes: dict[tuple[bytes, bytes, bytes], bytes | None] = {}
    added = [
        (name, url) for (kind, name, key), url in new.items() if key == b"url" and old.get((kind, name, key)) != url
    ]
    for name, value in added[:_MAX_NEW_REMOTES]:
        if _is_network_url(value) and _is_new_remote(name, real):
            changes[b"remote", name, b"url"] = value
            changes[b"remote", name, b"fetch"] = b"+refs/heads/*:refs/remotes/%s/*" % name
            remotes.add(name)
    for place in [each for each in {**old, **new} if each[0] == b"branch" and old.get(each) != new.get(each)]:
        wanted = new.get(place)
        if wanted is None:
            changes[place] = None
        elif place[2] in (b"remote", b"pushremote"):
            if wanted in remotes or wanted == b"." or _is_network_url(wanted):
                changes[place] = wanted
        elif wanted in _REBASE_VALUES if place[2] == b"rebase" else _is_plain(wanted, b"._/+@=,-"):
            changes[place] = wanted
    return _edited(real, changes) if changes else real


def _edited(config: bytes, changes: dict[tuple[bytes, bytes, bytes], bytes | None]) -> bytes:
    additions: dict[tuple[bytes, bytes], list[bytes]] = {}
    for (kind, name, key), value in changes.items():
        additions.setdefault((kind, name), []).extend([] if value is None else [b"\t%s = %s" % (key, value)])
    touched = set(additions)
    result: list[bytes] = []
    header = None
    for line, section, key, _ in _lines(config.rstrip(b"\n")):
        if key == b"[" and section in touched:
            header = line  # written only if something is left under it
            body = additions.pop(section, [])
        elif section and (*section, key) in changes:
            continue
        else:
            header, body = None if key == b"[" else header, [line]
        if body:
            result += [header, *body] if header else body
            header = None
    for section, body in additions.items():
        result += [b'[%s "%s"]' % section, *body] if body else []
    return b"\n".join(result) + b"\n"
