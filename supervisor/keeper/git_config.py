"""A seat changes its own copy of a git config. Only branch tracking and new network remotes reach the real one.

git is never run on the copy, which is the seat's to fill. Lines that are not just as git writes them are passed over.
"""

import os
import time

from policies.formats.git_files import HEADER, Statement, parse_config
from supervisor.base.safe_paths import ParentOf
from supervisor.base.system import read_regular, write_all, write_new
from supervisor.sandbox.bubblewrap.mounts import MAX_CONFIG_BYTES, read_config

Settings = dict[tuple[bytes, bytes, bytes], bytes]
"""Values by section, subsection and key."""
Changes = dict[tuple[bytes, bytes, bytes], bytes | None]
"""New values, and None for a setting that is removed."""

_KEYS = {b"branch": (b"remote", b"pushremote", b"merge", b"rebase"), b"remote": (b"url", b"fetch")}
_PLAIN = bytes(range(0x30, 0x3A)) + bytes(range(0x41, 0x5B)) + bytes(range(0x61, 0x7B)) + bytes(range(0x80, 0x100))
_REBASE_VALUES = (b"true", b"false", b"merges", b"interactive")
_PAUSE_SECONDS = 0.05
_LAST_TRY_SECONDS = 3
_MAX_NEW_REMOTES = 20


class ConfigCopy:
    def __init__(self, real: str, directory: int, name: str, began_as: bytes) -> None:
        self._real = real
        self._directory = directory
        self._name = name
        self._real_was = self._copy_was = began_as
        self._retry_at = self._quiet_at = 0.0

    def _read_copy(self) -> bytes | None:
        try:
            return read_regular(self._name, MAX_CONFIG_BYTES, self._directory, os.O_NOFOLLOW)
        except OSError:
            return None

    def reconcile(self) -> bool:
        """Returns False if it must be called again soon. It never waits, since a seat can hold either lock."""
        if not self.carry_over():
            return False
        real = read_config(self._real)
        if real is None or real == self._real_was:
            return True
        try:
            # git fails when it finds its lock taken, so a run of commands in the seat is left to finish.
            return time.monotonic() >= self._quiet_at and self._replace_copy(real)
        except OSError:
            return False

    def carry_over(self) -> bool:
        """Returns whether the real file now has all that it should get from the copy."""
        copy = self._read_copy()
        if copy is None or copy == self._copy_was:
            return True
        if time.monotonic() < self._retry_at:  # a failed try is itself a change that the keeper hears of
            return False
        try:
            if settings_in(copy) != settings_in(self._copy_was):
                self._edit_real(copy)
        except OSError:
            self._retry_at = time.monotonic() + _PAUSE_SECONDS
            return False
        self._copy_was, self._quiet_at = copy, time.monotonic() + _PAUSE_SECONDS
        return True

    def _edit_real(self, copy: bytes) -> None:
        # In place, because a rename would detach the mount that pins this file in every seat.
        with (
            ParentOf(self._real) as (directory, name),
            _GitLock(directory, name),
            open(os.open(name, os.O_RDWR | os.O_NOFOLLOW, dir_fd=directory), "rb", buffering=0) as file,
        ):
            real = file.readall()
            edit_in_place(file.fileno(), real, harmless_changes(real, self._copy_was, copy))
            if real == self._real_was:  # our own edit is no reason to replace the copy
                file.seek(0)
                self._real_was = file.readall()

    def _replace_copy(self, real: bytes) -> bool:
        staged = f"staged-{os.urandom(4).hex()}"
        with _GitLock(self._directory, self._name):
            if self._read_copy() not in (self._copy_was, None):  # what it has gained must be carried over first
                return False
            write_new(staged, real, 0o600, self._directory)
            try:
                os.replace(staged, self._name, src_dir_fd=self._directory, dst_dir_fd=self._directory)
            except OSError:
                os.unlink(staged, dir_fd=self._directory)
                raise
        self._real_was = self._copy_was = real
        return True


def carry_over_at_the_end(copies: list[ConfigCopy]) -> None:
    """The copies go with the seat, so wait a little for a lock or for room on the disk."""
    deadline = time.monotonic() + _LAST_TRY_SECONDS
    while (copies := [copy for copy in copies if not copy.carry_over()]) and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)


class _GitLock:
    """The lock that git takes to change a file. Raises FileExistsError if somebody has it."""

    def __init__(self, directory: int, name: str) -> None:
        self._directory = directory
        self._name = f"{name}.lock"

    def __enter__(self) -> None:
        write_new(self._name, b"", 0o600, self._directory)

    def __exit__(self, *error: object) -> None:
        os.unlink(self._name, dir_fd=self._directory)


def _is_plain(text: bytes, extra: bytes) -> bool:
    return bool(text) and not text.translate(None, _PLAIN + extra) and not text.startswith(b"-")


def _statements(config: bytes) -> list[tuple[Statement, tuple[bytes, bytes] | None]]:
    """Each statement, with its section if that is a branch or a remote whose header is just as git writes it."""
    found, section = [], None
    for each in parse_config(config):
        if each.key == HEADER:
            section = (each.section, each.subsection)
            is_ours = each.section in _KEYS and _is_plain(each.subsection, b"._/+@=,-")
            section = section if is_ours and _own_line(config, each) == b'[%s "%s"]' % section else None
        found.append((each, section))
    return found


def _own_line(config: bytes, statement: Statement) -> bytes:
    """The statement's text. Empty unless it has exactly one line to itself, which a `#` can switch off."""
    start, end = statement.start, statement.end
    is_alone = config[start - 1 : start] in (b"", b"\n") and config[end : end + 1] in (b"", b"\n")
    return config[start:end].strip() if is_alone and b"\n" not in config[start:end] else b""


def _is_as_git_writes(config: bytes, setting: Statement) -> bool:
    return _own_line(config, setting).lower().startswith(setting.key + b" = ")


def settings_in(config: bytes) -> Settings:
    return {
        (*section, each.key): each.value or b""
        for each, section in _statements(config)
        if section and each.key in _KEYS[each.section] and _is_as_git_writes(config, each)
    }


def _is_network_url(value: bytes) -> bool:
    """A path, or a helper such as `ext::`, would run the seat's hooks or commands at the user's next push."""
    login, colon, rest = value.partition(b":")
    is_scp = colon and b"@" in login and b"/" not in login and not rest.startswith(b":")
    return _is_plain(value, b"._/:@~+%-") and bool(is_scp or value.startswith((b"https://", b"ssh://")))


def _is_new_remote(name: bytes, real: bytes) -> bool:
    """A second URL would get every push, however the user spelt the first. And git dies on a bad refspec."""
    is_taken = any((each.section, each.subsection.lower()) == (b"remote", name.lower()) for each in parse_config(real))
    is_valid = _is_plain(name, b"._-") and b".." not in name and not name.startswith(b".")
    return is_valid and not name.endswith((b".", b".lock")) and not is_taken


def harmless_changes(real: bytes, before: bytes, after: bytes) -> Changes:
    """Those of the changes from `before` to `after` that `real` may get, and does not have yet."""
    old, new, current = settings_in(before), settings_in(after), settings_in(real)
    remotes = {name for kind, name, key in current if (kind, key) == (b"remote", b"url")}
    changes: Changes = {}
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
    return {place: value for place, value in changes.items() if value != current.get(place)}


def edit_in_place(file: int, config: bytes, changes: Changes) -> None:
    """Change an open config so that, whichever byte is the last to be written, it is valid and has lost nothing.

    So no text moves. New lines are appended as comments and then switched on. Old ones are switched off and blanked.
    """
    if added := _added_lines(config, changes):
        try:
            _write_at(file, len(config), b"\n".join([line and b"#" + line[1:] for line in added.split(b"\n")]))
            os.fsync(file)  # some file systems tell of a full disk only now
        except OSError:
            os.ftruncate(file, len(config))
            raise
        _write_at(file, len(config), added)
    removed = _removed_lines(config + added, len(config), changes)
    for start, length in reversed(removed):  # a header goes after its settings
        _write_at(file, start, b"#")
        _write_at(file, start + 1, b" " * (length - 1))
        _write_at(file, start, b" ")
    if removed:
        _tidy_blank_lines(file)


def _write_at(file: int, offset: int, data: bytes) -> None:
    os.lseek(file, offset, os.SEEK_SET)
    write_all(file, data)


def _added_lines(config: bytes, changes: Changes) -> bytes:
    sections: dict[tuple[bytes, bytes], bytes] = {}
    for (kind, name, key), value in changes.items():
        if value is not None:
            sections[kind, name] = sections.get((kind, name), b"") + b"\t%s = %s\n" % (key, value)
    if not sections:
        return b""
    last = statements[-1][1] if (statements := _statements(config)) else None
    text = sections.pop(last, b"") if last else b""
    text += b"".join([b'[%s "%s"]\n%s' % (*section, body) for section, body in sections.items()])
    line_end = b"" if config.endswith(b"\n") else b"\n"
    # After a final backslash, git would take our first line for the rest of a value.
    return line_end + (b"\n" if (config + line_end).endswith((b"\\\n", b"\\\r\n")) else b"") + text


def _removed_lines(config: bytes, end_of_old: int, changes: Changes) -> list[tuple[int, int]]:
    """The start and length of each old line that the changes outdate, and of each header that they leave empty."""
    touched = {place[:2] for place in changes}
    removed, header = [], None
    for each, section in _statements(config):
        line = (each.start, each.end - each.start)
        if each.key == HEADER:
            header = line if section in touched else None
            removed += [header] if header else []
        elif (
            section and (*section, each.key) in changes and each.start < end_of_old and _is_as_git_writes(config, each)
        ):
            removed.append(line)
        elif header:
            removed.remove(header)
            header = None
    return removed


def _tidy_blank_lines(file: int) -> None:
    """Join neighbouring lines of spaces into one, and cut off those at the end."""
    lines = os.pread(file, os.fstat(file).st_size, 0).split(b"\n")
    blank = [bool(line) and not line.strip(b" ") for line in lines]
    start = end_of_text = 0
    for index, line in enumerate(lines):
        if index and blank[index - 1] and blank[index]:
            _write_at(file, start - 1, b" ")
        start += len(line) + 1
        end_of_text = start if line.strip(b" ") else end_of_text
    os.ftruncate(file, min(end_of_text, start - 1))
