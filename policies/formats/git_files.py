"""The syntax of git's config files, and of the files that point to a git directory.

Reading them ourselves spares a launch from running git. The idle keeper loads this, so `re` waits for first use.
"""

MAX_POINTER_BYTES = 8192
PRIVATE_FOLDER = "agent-compose-child"
"""In a worktree's git directory, the folder that holds its child's private one."""
HEADER = b"["
"""The `key` of a section's header."""

_IN_QUOTES = rb'(?>\\\r\n|\\.|[^"\\\n])*+'
_STATEMENT = rb"""(?sx) (?:\A\xef\xbb\xbf)? [ \t\r]*+ (?:
    (?P<header>\[) (?: (?P<name>[\w.-]*+) (?:[ \t]*+ "(?P<subsection>%s)")? \] [ \t\r]*+ | [^\n]*+ )
  | (?P<key>[\w-]++) [ \t\r]*+ (?: = (?P<value>(?>"%s"|\\\r\n|\\.?|[^\n"\\\#;])*+) (?P<rest>[^\n]*+) | (?=\n|\Z) )
  | [^\n]*+ )""" % (_IN_QUOTES, _IN_QUOTES)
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
    import re

    statements, section = [], b""
    for found in re.finditer(_STATEMENT, config):
        key, value = (found["key"] or b"").lower(), found["value"]
        if found["header"]:
            key, section = HEADER, (found["name"] or b"").lower()
            if found["subsection"] is not None:
                section += b"." + re.sub(rb"\\(.)", rb"\1", found["subsection"])
        elif value is not None:
            key = b"" if found["rest"].startswith(b'"') else key  # a quote that is never closed
            value = re.sub(rb'\A(?>[ \t\r]|""|\\\r?\n)*+', b"", value).rstrip(b" \t\r")
            value = re.sub(rb'\\\r?\n|\\(.?)|"', lambda mark: _ESCAPES.get(mark[1], mark[1] or b""), value)
        if found[0].strip():
            statements.append(Statement(section, key, value, *found.span()))
    return statements
