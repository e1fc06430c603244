"""The syntax of git's config files, and of the files that point to a git directory.

Reading them ourselves spares a launch from running git. The idle keeper uses this too, so it imports nothing.
"""

MAX_POINTER_BYTES = 8192
HEADER = b"["
"""The `key` of a section's header."""

_BOM = b"\xef\xbb\xbf"
_BLANKS = b" \t\r"
_NAME = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"b": b"\b"}


def pointer_target(file_name: str, data: bytes) -> bytes | None:
    """The path in a `.git`, `gitdir` or `commondir` file. If it is relative, it starts at the file's directory."""
    prefix = b"gitdir: " if file_name == ".git" else b""
    path = data.removeprefix(prefix).rstrip(b"\r\n")
    return path if path and data.startswith(prefix) and b"\0" not in path else None


class Statement:
    """A header, a setting or, with an empty `key`, a comment or a line that git would refuse.

    `section` and `key` are in lower case. `config[start:end]` is its text, with the blanks around it.
    """

    __slots__ = ("end", "key", "section", "start", "subsection", "value")

    def __init__(self, section: bytes, key: bytes, value: bytes | None, start: int, end: int) -> None:
        self.section, _, self.subsection = section.partition(b".")
        self.key = key
        self.value = value
        self.start = start
        self.end = end


def parse_config(config: bytes) -> list[Statement]:
    """Read a config as git does. git stops at a mistake, but this goes on, so that a mistake can hide nothing."""
    statements, section = [], b""
    start = len(_BOM) if config.startswith(_BOM) else 0
    while start < len(config):
        at = _skip(config, start, _BLANKS)
        if config.startswith(b"[", at):
            section, end = _header(config, at + 1)
            statements.append(Statement(section, HEADER, None, start, end))
        elif config[at : at + 1] in (b"\n", b""):
            end = at
        else:
            key, value, end = _setting(config, at)
            statements.append(Statement(section, key, value, start, end))
        start = end + config.startswith(b"\n", end)
    return statements


def _skip(config: bytes, at: int, characters: bytes) -> int:
    while at < len(config) and config[at] in characters:
        at += 1
    return at


def _line_end(config: bytes, at: int) -> int:
    end = config.find(b"\n", at)
    return len(config) if end == -1 else end


def _header(config: bytes, start: int) -> tuple[bytes, int]:
    """`section.subsection`, which is empty for a broken header, and where the header ends."""
    at = _skip(config, start, _NAME + b".")
    name = bytearray(config[start:at].lower())
    if config.startswith(b'"', quote := _skip(config, at, _BLANKS)):
        name += b"."
        at = quote + 1
        while config[at : at + 1] not in (b'"', b"\n", b""):
            at += config.startswith(b"\\", at)
            name += config[at : at + 1]
            at += 1
        at += config.startswith(b'"', at)
    if not config.startswith(b"]", at):
        return b"", _line_end(config, at)
    return bytes(name), _skip(config, at + 1, _BLANKS)


def _setting(config: bytes, start: int) -> tuple[bytes, bytes | None, int]:
    """The key, the value if there is an `=`, and where the setting ends."""
    key = config[start : _skip(config, start, _NAME)].lower()
    at = _skip(config, start + len(key), _BLANKS)
    if key and config.startswith(b"=", at):
        return key, *_value(config, at + 1)
    end = _line_end(config, at)
    return key if at == end else b"", None, end


def _value(config: bytes, at: int) -> tuple[bytes, int]:
    """The value, and the end of its last line. Blanks at its ends count only inside quotes."""
    value, length, quoted = bytearray(), 0, False
    while (character := config[at : at + 1]) not in (b"\n", b"") and (quoted or character not in b"#;"):
        at += 1
        if character in _BLANKS and not quoted:
            value += character if value else b""
            continue
        if character == b'"':
            quoted = not quoted
        elif character != b"\\":
            value += character
        elif config.startswith((b"\n", b"\r\n"), at):  # the value goes on in the next line
            at = _line_end(config, at) + 1
        else:
            escaped = config[at : at + 1]
            value += _ESCAPES.get(escaped, escaped)
            at += 1
        length = len(value)
    return bytes(value[:length]), _line_end(config, at)
