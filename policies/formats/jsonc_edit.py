"""The smallest change to a JSONC file that makes it hold new data."""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from pathlib import Path
from typing import Any, NamedTuple

from policies.errors import BadInput
from policies.formats.documents import JSON_TOKEN, parse_json

# The reader takes JSON5, so single quotes and bare keys can occur.
_STRING = r"""(?:"(?>[^"\\]++|\\.)*+"|'(?>[^'\\]++|\\.)*+')"""
_COMMENT = r"(?://[^\r\n\u2028\u2029]*+|/\*.*?\*/)"
_GAP = re.compile(rf"(?>[\s\ufeff]++|{_COMMENT})*+", re.S)
_SCALAR = re.compile(rf"{_STRING}|[^\s\ufeff,:/\]}}]++", re.S)
_TO_BRACKET = re.compile(rf"""(?>[^\[\]{{}}"'/]++|{_STRING}|{_COMMENT})*+.""", re.S)
_REST_OF_LINE = re.compile(rf"(?>[ \t]++|{_COMMENT})*+(?=[\r\n])", re.S)
_BLANKS = re.compile(r"[ \t]*+")
_UNWRITABLE = re.compile(r"[\u2028\u2029\ud800-\udfff]")
# Compared in place of values, since Python holds `1 == True`.
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def rewritten(original: str, data: object, source: Path | str = "the file") -> str:
    """`original`, changed as little as possible so that it parses to `data`.

    Pass the text as it is on disk: comments, key order, indentation, a BOM and line endings all stay.
    Only comments inside a value that is removed go with it. New keys come last.
    """
    data = json.loads(json.dumps(data))
    editor = _Editor(original, source)
    start = editor.skip(0)
    if start == len(original):
        lead = "" if original.lstrip("\ufeff")[-1:] in ("", "\n") else editor.newline
        result = original + lead + editor.render(data, "") + editor.newline
    else:
        old = _parse(original, source)
        editor.change(start, editor.end_of(start), old, data, "" if not old or "\n" in original.strip() else None)
        result = editor.result()
    kept = _comments_in(original) - _comments_in("\n".join(editor.dropped))
    if _canonical(_parse(result, source)) != _canonical(data) or _comments_in(result) != kept:
        raise BadInput(f"{source}: cannot make this change without losing a value or comment; make it by hand")
    return result


def _parse(text: str, source: Path | str) -> Any:
    return parse_json(text.removeprefix("\ufeff"), source)


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    assert found  # the text has been parsed already
    return found.end()


class _Member(NamedTuple):
    """The offsets of an object's member or an array's item, whose key is empty."""

    start: int
    key_end: int
    value: int
    end: int
    comma: int | None

    @property
    def after(self) -> int:
        return self.end if self.comma is None else self.comma + 1


class _Editor:
    """Collects replacements. An `indent` of None stands for a value that is written on one line."""

    def __init__(self, text: str, source: Path | str) -> None:
        self.text = text
        self.source = source
        self.newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self.dropped: list[str] = []
        self._edits: list[tuple[int, int, str]] = []
        self._unit = self._indent_at(self.skip(min(self.skip(0) + 1, len(text)))) or "  "

    def result(self) -> str:
        parts, done = [], 0
        for start, end, new in sorted(self._edits, key=lambda edit: edit[:2]):
            parts += [self.text[done:start], new]
            done = max(done, end)
        return "".join([*parts, self.text[done:]])

    def skip(self, at: int) -> int:
        return _end(_GAP, self.text, at)

    def end_of(self, at: int) -> int:
        if self.text[at] not in "[{":
            return _end(_SCALAR, self.text, at)
        depth, at = 1, at + 1
        while depth:
            at = _end(_TO_BRACKET, self.text, at)
            depth += 1 if self.text[at - 1] in "[{" else -1
        return at

    def render(self, value: object, indent: str | None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self._unit)
        text = _UNWRITABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        return text.replace("\n", self.newline + (indent or ""))

    def change(self, start: int, end: int, old: Any, new: Any, indent: str | None) -> None:
        if _canonical(old) == _canonical(new):
            return
        if type(old) is type(new) and isinstance(old, dict | list) and ((old and new) or self._commented(start, end)):
            self._change_members(start, old, new, indent)
        else:
            self.dropped.append(self.text[start:end])
            self._edits.append((start, end, self.render(new, indent)))

    def _change_members(self, opening: int, old: Any, new: Any, indent: str | None) -> None:
        members = self._members(opening)
        # Each wanted member: the index of the one it continues, if any, and its key before and after.
        wanted: list[tuple[int | None, Any, Any]]
        if isinstance(old, dict):
            keys = [self._key(member) for member in members]
            last = {key: index for index, key in enumerate(keys)}
            # Of a repeated key only the last counts, so the others are left as they are.
            wanted = [(at, key if last[key] == at else None, key) for at, key in enumerate(keys) if key in new]
            wanted += [(None, None, key) for key in new if key not in last]
        else:
            wanted = [(index, index, position) for position, index in enumerate(_align(old, new))]

        inner = self._indent_at(members[-1].start) if members else (indent or "") + self._unit
        trailing_comma = bool(members) and members[-1].comma is not None
        after = opening + 1
        point = None
        for position, (index, old_key, key) in enumerate(wanted):
            comma = "," if trailing_comma or position < len(wanted) - 1 else ""
            if index is None:
                point = point or self._insertion_point(after, inner)
                at, own_indent = point
                lead = self.newline + own_indent if own_indent is not None else " " * (position > 0)
                label = f"{self.render(key, None)}: " if isinstance(new, dict) else ""
                self._edits.append((at, at, lead + label + self.render(new[key], own_indent) + comma))
                continue
            member = members[index]
            after, point = member.after, None
            if old_key is not None:
                own_indent = self._indent_at(member.start)
                self.change(member.value, member.end, old[old_key], new[key], own_indent)
            if member.comma is None:
                self._edits.append((member.end, member.end, comma))
            elif not comma:
                self._edits.append((member.comma, member.after, ""))

        staying = {index for index, _, _ in wanted if index is not None}
        last_staying = max(staying, default=len(members))
        for index, member in enumerate(members):
            if index not in staying:
                self._remove(member, at_the_end=index > last_staying)

    def _members(self, opening: int) -> list[_Member]:
        members = []
        at = self.skip(opening + 1)
        while self.text[at] not in "]}":
            start = key_end = at
            if self.text[opening] == "{":
                key_end = self.end_of(at)
                at = self.skip(self.skip(key_end) + 1)
            end = self.end_of(at)
            following = self.skip(end)
            comma = following if self.text[following] == "," else None
            members.append(_Member(start, key_end, at, end, comma))
            at = following if comma is None else self.skip(comma + 1)
        return members

    def _key(self, member: _Member) -> str:
        written = self.text[member.start : member.key_end]
        if written[0] == '"' and "\\" not in written:
            return written[1:-1]
        key: str = next(iter(parse_json(f"{{{written}:0}}", self.source)))
        return key

    def _insertion_point(self, after: int, indent: str | None) -> tuple[int, str | None]:
        """A new member gets its own line where its neighbours have one, below any comment on the last line."""
        rest = None if indent is None else _REST_OF_LINE.match(self.text, after)
        return (rest.end(), indent) if rest else (after, None)

    def _remove(self, member: _Member, at_the_end: bool) -> None:
        self.dropped.append(self.text[member.value : member.end])
        spans = [(member.value, member.end)]
        if member.start < member.value:
            colon = self.skip(member.key_end)
            spans += [(member.start, member.key_end), (colon, colon + 1)]
        if member.comma is not None:
            spans.append((member.comma, member.after))
        if not (self._commented(member.start, member.value) or self._commented(member.end, member.after)):
            before, after = self._before_blanks(member.start), _end(_BLANKS, self.text, member.after)
            starts_line = self.text[before - 1] == "\n"
            if starts_line and self.text[after] in "\r\n":
                spans = [(before - (2 if self.text[before - 2] == "\r" else 1), after)]
            elif not starts_line and (at_the_end or self.text[after] in "\r\n"):
                spans = [(before, member.after)]
            else:
                spans = [(member.start, after)]
        self._edits += [(start, end, "") for start, end in spans]

    def _commented(self, start: int, end: int) -> bool:
        return bool(_comments_in(self.text[start:end]))

    def _before_blanks(self, at: int) -> int:
        while at and self.text[at - 1] in " \t":
            at -= 1
        return at

    def _indent_at(self, at: int) -> str | None:
        before = self._before_blanks(at)
        return self.text[before:at] if self.text[before - 1 : before] == "\n" else None


def _align(old: list[Any], new: list[Any]) -> list[int | None]:
    """For each new item, the old one that it continues: an equal one in order, else the one in its place."""
    before, after = list(map(_canonical, old)), list(map(_canonical, new))
    places: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(before):
        places[item].append(index)
    equal = [(places[item].popleft(), position) for position, item in enumerate(after) if places[item]]

    aligned: list[int | None] = []
    free = 0
    for index, position in [*_longest_rising(equal), (len(old), len(new))]:
        gap = range(free, free + position - len(aligned))
        aligned += [*(each if each < index else None for each in gap), index]
        free = index + 1
    return aligned[:-1]


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Patience sorting: difflib is quadratic on long lists."""
    tops: list[tuple[int, int]] = []
    previous = {}
    for pair in pairs:
        pile = bisect_left(tops, pair)
        previous[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    run = []
    link = tops[-1] if tops else None
    while link:
        run.append(link)
        link = previous[link]
    return run[::-1]


def lost_comments(before: str, after: str) -> list[str]:
    comments = _comments_in(before)
    return list((comments - _comments_in(after)).elements()) if comments else []


def _comments_in(text: str) -> Counter[str]:
    return Counter(token[2] for token in re.finditer(JSON_TOKEN, text) if token[2]) if "/" in text else Counter()
