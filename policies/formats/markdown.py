"""Rewriting Markdown so that it can load as a harness's instructions, away from where it was written."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput

_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_TARGET = r"<[^<>]*+>|(?>[^\s()<]|\([^\s()]*+\))++"
_CODE = r"(?P<code>``(?>[^`]|`(?!`))*+``|`[^`]*+`)"
_IMPORT = re.compile(rf"{_CODE}|(?<!\S)@(?P<name>(?:[\w./]|~/)(?>[^\s\\#\0]|\\ )*+)")
_LINK = re.compile(
    rf"{_CODE}|(?P<before>\]\(|^ {{0,3}}\[[^\]^][^\]]*+\]: ++)(?P<target>{_TARGET})(?=\)|[ \t]*+$|[ \t]++[\"'(])"
)
# Harnesses read `@path` in their instructions as an import, which would let a checkout send any file to the model.
# A mention or a scoped package names no file of note, and stays as it is.
_POSSIBLE_IMPORT = re.compile(
    r"""(?<![A-Za-z0-9\\])\\*+@(?![\w-]++(?:/[\w-]++)?[.,;:)`'"]*+(?:\s|$))|(?<=[A-Za-z0-9])\\++@"""
)
_NOT_RELATIVE = re.compile(r"[/#~$]|[A-Za-z][A-Za-z0-9+.-]*:|$")


class _Section(NamedTuple):
    heading: tuple[int, str]
    """Its level and its title in lower case."""
    start: int
    end: int


def _prose(lines: list[str]) -> Iterator[tuple[int, str]]:
    fence = ""
    for index, line in enumerate(lines):
        mark = _FENCE.match(line)
        if fence:
            if mark and mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        elif mark and "`" not in mark[2]:
            fence = mark[1]
        else:
            yield index, line


def _sections(lines: list[str]) -> list[_Section]:
    """Every section in order. One runs to the next heading that is no deeper."""
    sections: list[_Section] = []
    open_ones: list[int] = []
    for index, line in _prose(lines):
        if heading := _HEADING.match(line):
            level = len(heading[1])
            while open_ones and sections[open_ones[-1]].heading[0] >= level:
                closed = open_ones.pop()
                sections[closed] = sections[closed]._replace(end=index)
            open_ones.append(len(sections))
            title = " ".join(word for word in heading[2].casefold().split() if word.strip("#"))
            sections.append(_Section((level, title), index, len(lines)))
    return sections


def _replaced(lines: list[str], replacements: dict[_Section, list[str]]) -> str:
    kept: list[str] = []
    at = 0
    for section in sorted(replacements, key=lambda section: section.start):
        kept += lines[at : section.start] + replacements[section]
        at = max(at, section.end)
    return "\n".join(kept + lines[at:]).strip("\n")


def without_navigation(text: str) -> str:
    lines = text.split("\n")
    return _replaced(lines, {each: [] for each in _sections(lines) if each.heading[1].rstrip(":") == "see also"})


def with_absolute_links(text: str, directory: Path) -> str:
    def absolute(link: re.Match[str]) -> str:
        if link["code"] or _NOT_RELATIVE.match(target := link["target"].strip("<>")):
            return link[0]
        path, mark, fragment = target.partition("#")
        whole = os.path.normpath(directory / path) + mark + fragment
        return link["before"] + (f"<{whole}>" if re.search(r"[\s()]", whole) else whole)

    return _rewritten(text, "]", _LINK, absolute)


def imports_in(text: str) -> list[str]:
    """Each `@path` outside code, as it is written but for escaped spaces."""
    mentions = (found for _, line in _prose(text.split("\n")) if "@" in line for found in _IMPORT.finditer(line))
    return [found["name"].replace("\\ ", " ") for found in mentions if found["name"]]


def with_absolute_imports(text: str, locate: Callable[[str], Path | None]) -> str:
    """Rewrite each relative `@path` or `@~/path` that `locate` finds. The rest are names of people and packages."""

    def absolute(mention: re.Match[str]) -> str:
        name = mention["name"]
        path = name and not name.startswith("/") and locate(name.replace("\\ ", " "))
        return f"@{path}".replace(" ", "\\ ") if path else mention[0]

    return _rewritten(text, "@", _IMPORT, absolute)


def _rewritten(text: str, mark: str, pattern: re.Pattern[str], rewrite: Callable[[re.Match[str]], str]) -> str:
    if mark not in text:
        return text
    lines = text.split("\n")
    for index, line in _prose(lines):
        if mark in line:
            lines[index] = pattern.sub(rewrite, line)
    return "\n".join(lines)


def overridden(texts: list[str], override: str, source: Path) -> list[str]:
    """Replace sections of `texts` with those of `override` that have the same heading. The rest of it goes last."""
    documents = [text.split("\n") for text in texts]
    places: dict[tuple[int, str], list[tuple[int, _Section]]] = defaultdict(list)
    for number, lines in enumerate(documents):
        for section in _sections(lines):
            places[section.heading].append((number, section))
    patch = override.split("\n")
    replacements: list[dict[_Section, list[str]]] = [{} for _ in documents]
    used: dict[_Section, list[str]] = {}
    at = 0
    for section in _sections(patch):
        found = places[section.heading]
        if section.start < at:
            continue
        if not found:
            # A new section keeps its subsections; the override's own title does not.
            at = section.end if section.heading[0] > 1 else at
            continue
        if len(found) > 1:
            raise BadInput(f"{source}: {patch[section.start]!r} heads {len(found)} sections; give them distinct titles")
        number, replaced = found[0]
        replacements[number].setdefault(replaced, []).extend(_with_gap(patch[section.start : section.end]))
        used[section], at = [], section.end
    results = list(map(_replaced, documents, replacements))
    results[-1] = f"{results[-1]}\n\n{_replaced(patch, used)}".strip("\n")
    return results


def _with_gap(lines: list[str]) -> list[str]:
    return [*lines, ""] if lines[-1].strip() else lines


def without_imports(text: str) -> str:
    """Escape every `@path`, in code blocks too, so that text from a checkout can import no file."""
    return _POSSIBLE_IMPORT.sub(r"\\@", text)
