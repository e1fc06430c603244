"""KDL, read by ckdl, as nodes that know their file and line. Versions 1 and 2 may be mixed, as people mix them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from policies.errors import BadInput, unknown
from policies.formats.documents import MAX_DEPTH, read_text, too_deep
from policies.world import World

MAX_KDL_BYTES = 1 << 20
MAX_KDL_DIGITS = 1000
# Finding the line of a syntax error takes dozens of parses.
_MAX_SEARCHED = 1 << 16


class Node(NamedTuple):
    name: str
    place: str
    """`file:line`, or the file alone if a search did not find the node."""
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
    # The time that ckdl takes for a number grows with the square of its digits.
    if any(len(digits) > MAX_KDL_DIGITS for digits in re.findall("[0-9][0-9a-fA-F_]*", text)):
        raise BadInput(f"{source}: more than {MAX_KDL_DIGITS:,} digits in a row; shorten that value")
    try:
        nodes = _parse(text)
    except ValueError as error:
        place = f"{source}:{line}" if len(text) <= _MAX_SEARCHED and (line := _broken_line(text)) else source
        raise BadInput(f"{place}: not valid KDL ({str(error).lower()}); check the quotes, braces and values") from None
    return Node("the file", f"{source}:1", (), {}, _placed(nodes, source, _first_words(text), depth=0))


def _parse(text: str) -> list[Any]:
    import ckdl  # most launches read no KDL

    try:
        try:
            return list(ckdl.parse(text, version="any").nodes)
        except ckdl.ParseError:
            # Version 1's `key=true` among version 2's unquoted names can mean only one thing. Quoted text stays.
            respelled = re.sub(r'("(?>\\.|[^"\\\n])*+"?)|=(?=true\b|false\b)', lambda found: found[1] or "=#", text)
            return list(ckdl.parse(respelled, version=2).nodes)
    except ckdl.ParseError as error:
        raise ValueError(error) from None


def _broken_line(text: str) -> int | None:
    """ckdl gives no position, so find how many lines it takes to fail. None if a block or comment just never ends."""
    lines = text.splitlines(keepends=True)

    def fails(start: str) -> bool:
        try:
            _parse(start)
        except ValueError as error:
            return "unclosed lists of children" not in str(error)
        return False

    def is_broken(count: int) -> bool:
        start = "".join(lines[:count])
        return fails(start) and fails(f"{start}*/")  # the cut may be inside a comment

    count = bisect_left(range(len(lines) + 1), True, key=is_broken)
    return count if count <= len(lines) else None


def _first_words(text: str) -> Iterator[tuple[str, int]]:
    """Each word that stands where a node's name could, with its line. ckdl gives its nodes none."""
    for number, line in enumerate(text.split("\n"), 1):
        for word in re.findall(r'(?:^|[{;]|\*/)\s*+"?([^\s{};"]+)', line.partition("//")[0]):
            yield word, number


def _placed(nodes: list[Any], source: Path | str, words: Iterator[tuple[str, int]], depth: int) -> tuple[Node, ...]:
    placed = []
    for node in nodes:
        place = next((f"{source}:{line}" for word, line in words if word == node.name), str(source))
        if node.children and depth == MAX_DEPTH:
            raise too_deep(place)
        children = _placed(node.children, source, words, depth + 1)
        placed.append(Node(node.name, place, tuple(node.args), node.properties, children))
    return tuple(placed)
