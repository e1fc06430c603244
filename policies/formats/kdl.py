"""KDL, version 1 or 2, as nodes that know their file and line."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from policies.errors import BadInput, unknown
from policies.formats.documents import MAX_DEPTH, read_text, too_deep
from policies.world import World

MAX_KDL_BYTES = 1 << 20
MAX_KDL_WORD = 1000

_BREAK = r"\n\r\x0b\x0c\x85\u2028\u2029"
# ckdl reports no positions and bounds no depth, so the text is also split just finely enough to find both.
_TOKEN = re.compile(
    rf"""(?P<space>[^\S{_BREAK}]+|//[^{_BREAK}]*|\\[ \t]*(?://[^{_BREAK}]*)?[{_BREAK}])
        |(?P<end>[;{_BREAK}])|(?P<open>\{{)|(?P<close>\}})|(?P<comment>/\*)|(?P<skip>/-)
        |(?P<string>
            (?P<long>\#+)\"\"\"\n.*?(?:\"\"\"(?P=long)|\Z)
            |(?:r|r?(?P<short>\#+))".*?(?:"(?(short)(?P=short))|\Z)
            |\"\"\"\n(?:\\.|[^\\])*?(?:\"\"\"|\\?\Z)
            |"(?:\\.|[^"\\])*+"?)
        |(?P<word>[^\s;{{}}"/\\=()]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Node(NamedTuple):
    name: str
    place: str
    """`file:line`."""
    arguments: tuple[object, ...]
    properties: dict[str, object]
    children: tuple["Node", ...]

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{self.place}: {problem}")

    def shaped(self, values: int | None = 1, properties: Collection[str] = (), children: Collection[str] = ()) -> Self:
        """Check that the node holds only what is named. With `values` None it takes one or more."""
        if len(self.arguments) != values and not (values is None and self.arguments):
            wanted = {0: "no value", 1: "one value", None: "one or more values"}[values]
            raise self.error(f"{self.name} takes {wanted}, not {len(self.arguments)}; put each node on its own line")
        if not all(isinstance(value, str) and value.strip() for value in self.arguments):
            raise self.error(f'{self.name} takes text that is not empty; write {self.name} "..."')
        for key in self.properties:
            if key not in properties:
                raise self.error(f"{self.name}: {unknown('property', key, properties)}")
        for child in self.children:
            if child.name not in children:
                raise child.error(f"in {self.name}: {unknown('node', child.name, children)}")
        return self

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(map(str, self.arguments))

    @property
    def value(self) -> str:
        return str(self.arguments[0])

    def text(self, key: str) -> str:
        value = self.properties.get(key)
        if not isinstance(value, str) or not value.strip():
            raise self.error(f'{self.name} needs {key}="..."; add it')
        return value

    def flag(self, key: str) -> bool:
        value = self.properties.get(key, False)
        if not isinstance(value, bool):
            raise self.error(f"{key} is {value!r}; write {key}=#true or {key}=#false")
        return value

    def all(self, *names: str) -> list["Node"]:
        return [child for child in self.children if child.name in names]

    def optional(self, name: str) -> "Node | None":
        found = self.all(name)
        if len(found) > 1:
            raise found[1].error(f"{name} is given twice; keep one")
        return found[0] if found else None

    def one(self, name: str) -> "Node":
        if found := self.optional(name):
            return found
        raise self.error(f"{self.name} has no {name} node; add one")

    def by_value(self, *names: str) -> dict[str, "Node"]:
        """The children of these names by their first value, which must differ."""
        found: dict[str, Node] = {}
        for child in self.all(*names):
            if not child.arguments:
                raise child.error(f'{child.name} needs a name; write {child.name} "..."')
            if found.setdefault(child.value, child) is not child:
                raise child.error(f"{child.name} {child.value!r} is given twice; keep one")
        return found


def read_kdl(world: World, path: Path) -> Node | None:
    text = read_text(world, path, MAX_KDL_BYTES)
    return None if text is None else parse_kdl(text, path)


def parse_kdl(text: str, source: Path | str) -> Node:
    """The document, as a node whose children are the top-level nodes."""
    heads = _heads(text, source)
    try:
        nodes = _parse(text)
    except ValueError as error:
        line = next((head.line for head in heads if not _parses(text[head.start : head.end])), None)
        problem = f"{line}: not valid KDL ({error}); check the quotes and values there"
        raise BadInput(f"{source}:{problem if line else f'1: not valid KDL ({error}); fix the file'}") from None
    lines = (head.line for head in heads if not head.skipped)
    return Node("the file", f"{source}:1", (), {}, _placed(nodes, source, lines))


def _placed(nodes: list[Any], source: Path | str, lines: Iterator[int]) -> tuple[Node, ...]:
    return tuple(
        Node(n.name, f"{source}:{next(lines, 1)}", tuple(n.args), n.properties, _placed(n.children, source, lines))
        for n in nodes
    )


def _parse(text: str) -> list[Any]:
    import ckdl

    try:
        try:
            document = ckdl.parse(text, version="any")
        except ckdl.ParseError:
            # People mix version 2's unquoted names with version 1's `true`, which can mean only one thing.
            respelled = ("#" * (token[0] in ("true", "false")) + token[0] for token in _TOKEN.finditer(text))
            document = ckdl.parse("".join(respelled), version="any")
    except ckdl.ParseError as error:
        raise ValueError(str(error).lower()) from None
    return list(document.nodes)


def _parses(text: str) -> bool:
    try:
        _parse(text)
    except ValueError:
        return False
    return True


@dataclass
class _Head:
    """A node's text up to its children."""

    line: int
    start: int
    end: int
    skipped: bool
    """It is commented out with `/-`."""


def _tokens(text: str, source: Path | str) -> Iterator[tuple[str | None, int, int, int]]:
    """The kind, line, start and end of everything but space and comments."""
    line, at = 1, 0
    while token := _TOKEN.match(text, at):
        kind, at = token.lastgroup, token.end()
        depth = int(kind == "comment")
        while depth:
            mark = _COMMENT_MARK.search(text, at)
            if not mark:
                raise BadInput(f"{source}:{line}: this comment never ends; add */")
            depth, at = depth + (1 if mark[0] == "/*" else -1), mark.end()
        if kind == "word" and len(token[0]) > MAX_KDL_WORD:  # ckdl's time grows with the square of a number's digits
            raise BadInput(f"{source}:{line}: a word of more than {MAX_KDL_WORD:,} characters; put it in quotes")
        if kind not in ("space", "comment"):
            yield kind, line, token.start(), at
        line += text.count("\n", token.start(), at)


def _heads(text: str, source: Path | str) -> list[_Head]:
    heads: list[_Head] = []
    blocks: list[tuple[int, bool, _Head | None]] = []
    head, skip_next = None, False
    for kind, line, start, end in _tokens(text, source):
        skipped = skip_next or bool(head and head.skipped) or bool(blocks and blocks[-1][1])
        if kind == "open":
            blocks.append((line, skipped, head))
            head = None
            if len(blocks) > MAX_DEPTH:
                raise too_deep(f"{source}:{line}")
        elif kind == "close":
            if not blocks:
                raise BadInput(f"{source}:{line}: this }} closes nothing; remove it")
            head = blocks.pop()[2]
        elif kind == "end":
            head = None
        elif kind != "skip":
            if head is None:
                heads.append(head := _Head(line, start, end, skipped))
            head.end = end
        skip_next = kind == "skip" or (skip_next and kind == "end")
    # An unclosed string swallows the braces after it, and is then the likelier cause.
    if blocks and all(_parses(text[head.start : head.end]) for head in heads):
        raise BadInput(f"{source}:{blocks[-1][0]}: this {{ is never closed; add }}")
    return heads
