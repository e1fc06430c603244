"""A git config as its settings, and changing those as `git config` would."""

from policies.formats.git_files import HEADER, Statement, parse_config


class Key(tuple[bytes, bytes, bytes]):
    """A setting's section, subsection and name, as git compares them. `spelt` is the name as it was written."""

    spelt: bytes

    def __new__(cls, section: bytes, subsection: bytes, name: bytes) -> "Key":
        key = super().__new__(cls, (section, subsection, name.lower()))
        key.spelt = name
        return key

    def __str__(self) -> str:
        return b".".join(filter(None, (*self[:2], self.spelt))).decode(errors="backslashreplace")


Values = list[bytes | None]
"""None is a name with no `=`, which means true."""
Settings = dict[Key, Values]
"""As changes, each key has all its new values, so none means that it is removed."""


def key_of(config: bytes, setting: Statement) -> Key:
    written = config[setting.start : setting.end].removeprefix(b"\xef\xbb\xbf").lstrip()
    return Key(setting.section, setting.subsection, written[: len(setting.key)])


def settings_in(config: bytes) -> Settings:
    settings: Settings = {}
    for each in parse_config(config):
        if each.key not in (b"", HEADER):
            settings.setdefault(key_of(config, each), []).append(each.value)
    return settings


def changes_between(old: Settings, new: Settings) -> Settings:
    changed = {key: values for key, values in new.items() if values != old.get(key)}
    return changed | {key: [] for key in old if key not in new}


def header_for(section: bytes, subsection: bytes) -> bytes:
    quoted = subsection.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'[%s "%s"]\n' % (section, quoted) if subsection else b"[%s]\n" % section


def lines_for(key: Key, values: Values) -> bytes:
    return b"".join(b"\t%s%s\n" % (key.spelt, b"" if each is None else b" = " + _quoted(each)) for each in values)


def _quoted(value: bytes) -> bytes:
    text = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n").replace(b"\t", b"\\t")
    return b'"%s"' % text if value != value.strip(b" ") or any(mark in value for mark in b";#\r") else text


def line_end_for(config: bytes) -> bytes:
    """What must come between a config and a line that is added to it."""
    end = b"" if config.endswith(b"\n") or not config else b"\n"
    # After a final backslash, git would take the new line for the rest of a value.
    return end + (b"\n" if (config + end).endswith((b"\\\n", b"\\\r\n")) else b"")


def sections_of(config: bytes) -> list[list[Statement]]:
    """The statements from each header up to the next."""
    sections: list[list[Statement]] = [[]]
    for each in parse_config(config):
        if each.key == HEADER:
            sections.append([])
        sections[-1].append(each)
    return [section for section in sections if section]


def edited(config: bytes, changes: Settings) -> bytes:
    """The config with these changes. Every other line stays as it is, but for the header of an emptied section."""
    if not changes:
        return config
    config += line_end_for(config)
    sections = sections_of(config)
    texts: dict[Statement, bytes] = {}
    unplaced = {key: values for key, values in changes.items() if values}
    for section in reversed(sections):
        for each in reversed(section):
            if (key := key_of(config, each)) in changes:
                texts[each] = lines_for(key, unplaced.pop(key, []))
    added: dict[Statement, bytes] = {}
    last = {(section[0].section, section[0].subsection): section for section in sections}
    new_sections: dict[tuple[bytes, bytes], bytes] = {}
    for key, values in unplaced.items():
        if end := next((each for each in reversed(last.get(key[:2], ())) if each.key), None):
            added[end] = added.get(end, b"") + lines_for(key, values)
        else:
            new_sections[key[:2]] = new_sections.get(key[:2], header_for(*key[:2])) + lines_for(key, values)
    for header, *body in sections:
        if body and header.key == HEADER and all(texts.get(each) == b"" and each not in added for each in body):
            new_name = next((name for name in new_sections if name[0] == header.section), None)
            texts[header] = new_sections.pop(new_name) if new_name else b""  # a renamed section stays in its place

    result, done = bytearray(), 0
    for each in sorted({*texts, *added}, key=lambda each: each.start):
        end_of_line = each.end + config.startswith(b"\n", each.end)
        result += config[done : each.start if each in texts else end_of_line]
        result += line_end_for(bytes(result[-3:])) + texts.get(each, b"") + added.get(each, b"")
        done = end_of_line
    return bytes(result) + config[done:] + b"".join(new_sections.values())
