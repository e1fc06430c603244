"""Changing a real git config while seats run. A rename would detach the mount that covers it in each of them."""

import os

from policies.formats.git_edits import Settings, header_for, key_of, line_end_for, lines_for, sections_of
from policies.formats.git_files import HEADER, Statement
from supervisor.base.system import write_all


def edit_in_place(file: int, config: bytes, changes: Settings) -> None:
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
    removed = _outdated(config + added, len(config), changes)
    for each in reversed(removed):  # a header goes after its settings
        if b"\n" not in config[each.start : each.end]:
            _write_at(file, each.start, b"#")
            _write_at(file, each.start + 1, b" " * (each.end - each.start - 1))
        _write_at(file, each.start, b" " * (each.end - each.start))
    if removed:
        _join_blank_lines(file)


def _write_at(file: int, offset: int, data: bytes) -> None:
    os.lseek(file, offset, os.SEEK_SET)
    write_all(file, data)


def _added_lines(config: bytes, changes: Settings) -> bytes:
    sections: dict[tuple[bytes, bytes], bytes] = {}
    for key, values in changes.items():
        if values:
            sections[key[:2]] = sections.get(key[:2], b"") + lines_for(key, values)
    if not sections:
        return b""
    text = b"".join([sections.pop((last.section, last.subsection), b"") for last, *_ in sections_of(config)[-1:]])
    return line_end_for(config) + text + b"".join([header_for(*section) + body for section, body in sections.items()])


def _outdated(config: bytes, end_of_old: int, changes: Settings) -> list[Statement]:
    """Each old setting that the changes replace, and each header that they leave with nothing beneath it."""
    removed = []
    for section in sections_of(config):
        settings = [each for each in section if each.start < end_of_old and key_of(config, each) in changes]
        is_emptied = settings and section[0].key == HEADER and len(settings) == len(section) - 1
        removed += section if is_emptied else settings
    return removed


def _join_blank_lines(file: int) -> None:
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
