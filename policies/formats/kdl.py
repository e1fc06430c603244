"""KDL, as nodes that know their file and line. Versions 1 and 2 may be mixed, as people mix them.

It is parsed here because the libraries give no node its line, and bound neither depth nor time.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from policies.errors import BadInput, unknown
from policies.formats.documents import MAX_DEPTH, read_text, too_deep
from policies.world import World

MAX_KDL_BYTES = 1 << 20
MAX_KDL_WORD = 1000

_BREAK = r"\n\r\x0b\x0c\x85\u2028\u2029"
_TOKEN = rf"""(?sx)
     (?P<space>[^\S{_BREAK}]+|\ufeff|//[^{_BREAK}]*)
    |(?P<end>[;{_BREAK}]|\Z)
    |(?P<string>
         r?(?P<hashes>\#++)(?P<quotes>"{{3}}(?=\n)|").*?(?P=quotes)(?P=hashes)|r"[^"]*"
        |"{{3}}\n(?:\\.|[^\\])*?"{{3}}|"(?:\\.|[^"\\])*+")
    |(?P<word>[^\s\0-\x1f;{{}}"/\\=()\[\]]+)
    |/[*-]|."""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "s": " ", "\\": "\\", '"': '"', "/": "/"}
_KEYWORDS = {"true": True, "false": False, "null": None}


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
    parser = _Parser(text, source)
    nodes = parser.nodes(depth=0)
    if parser.token.kind == "}":
        raise BadInput(f"{parser.token.place}: this }} closes nothing; remove it")
    return Node("the file", f"{source}:1", (), {}, nodes)


class _Token(NamedTuple):
    kind: str
    """`string`, `word`, `end` of a node, or else the text itself. The last token's text is empty."""
    text: str
    place: str
    follows_space: bool

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{self.place}: not valid KDL ({problem}); check the quotes and values there")


def _tokens(text: str, source: Path | str) -> Iterator[_Token]:
    """Everything but space, comments, and the line ends that a backslash takes away."""
    pattern = re.compile(_TOKEN)
    line, at, follows_space, continues = 1, 0, True, False
    while found := pattern.match(text, at):
        token, at = _Token(found.lastgroup or found[0], found[0], f"{source}:{line}", follows_space), found.end()
        if token.kind == "/*":
            at = _comment_end(text, found.start(), token.place)
        line += text.count("\n", found.start(), at)
        if token.kind in ("space", "/*"):
            follows_space = True
        elif continues and (token.kind != "end" or token.text == ";"):
            raise token.error("a backslash must end its line")
        elif continues or token.kind == "\\":
            follows_space, continues = True, not continues
        else:
            follows_space = False
            yield token


def _comment_end(text: str, start: int, place: str) -> int:
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise BadInput(f"{place}: this comment never ends; add */")


class _Parser:
    def __init__(self, text: str, source: Path | str) -> None:
        self._tokens = _tokens(text, source)
        self.token = next(self._tokens)

    def _take(self, kind: str) -> bool:
        """Move past the next token if it is of this kind, and not the last."""
        if taken := self.token.kind == kind and self.token.text != "":
            self.token = next(self._tokens)
        return taken

    def nodes(self, depth: int) -> tuple[Node, ...]:
        nodes = []
        while self.token.text not in ("}", ""):
            if not self._take("end"):
                is_comment, node = self._is_commented_out(), self._node(depth)
                nodes += [] if is_comment else [node]
        return tuple(nodes)

    def _is_commented_out(self) -> bool:
        found = self._take("/-")
        while found and self._take("end"):
            pass
        return found

    def _node(self, depth: int) -> Node:
        first, name = self.token, self._value()
        if not isinstance(name, str):
            raise first.error("a node needs a name")
        properties: dict[str, object] = {}
        arguments, children = [], None
        while self.token.kind not in ("end", "}"):
            start, is_comment = self.token, self._is_commented_out()
            if self.token.kind == "{" and (is_comment or children is None):
                block = self._block(depth + 1)
                children = children if is_comment else block
                continue
            if children is not None or not (start.follows_space or is_comment):
                raise start.error(f"unexpected {start.text[:20]!r}")
            value = self._value()
            if isinstance(value, str) and self._take("="):
                entry = {value: self._value()}
                properties |= {} if is_comment else entry
            elif not is_comment:
                arguments.append(value)
        return Node(name, first.place, tuple(arguments), properties, children or ())

    def _block(self, depth: int) -> tuple[Node, ...]:
        place = self.token.place
        if depth > MAX_DEPTH:
            raise too_deep(place)
        self._take("{")
        nodes = self.nodes(depth)
        if not self._take("}"):
            raise BadInput(f"{place}: this {{ is never closed; add }}")
        return nodes

    def _value(self) -> object:
        """None of our formats has a use for a type annotation, so one is passed over."""
        if self._take("(") and not ((self._take("word") or self._take("string")) and self._take(")")):
            raise self.token.error("a ( is never closed")
        token = self.token
        if not (self._take("word") or self._take("string")):
            raise token.error("a quote is never closed" if token.text == '"' else f"no value before {token.text!r}")
        return _word(token) if token.kind == "word" else _string(token)


def _word(token: _Token) -> object:
    if len(token.text) > MAX_KDL_WORD:  # converting a number takes time that grows with the square of its digits
        raise BadInput(f"{token.place}: a word of more than {MAX_KDL_WORD:,} characters; put it in quotes")
    if not re.match(r"[+-]?[0-9]|#(-?inf|nan)$", token.text):
        return _KEYWORDS.get(token.text.removeprefix("#"), token.text)
    number = token.text.replace("_", "").removeprefix("#")
    try:
        if re.match("[+-]?0[xob]", number):
            return int(number, 0)
        return int(number) if number.lstrip("+-").isdigit() else float(number)
    except ValueError:
        raise token.error(f"{token.text[:20]!r} is no number") from None


def _string(token: _Token) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        if escape[1] in _ESCAPES:
            return _ESCAPES[escape[1]]
        if not escape[2] or 0xD800 <= (code := int(escape[2], 16)) < 0xE000 or code > 0x10FFFF:
            raise token.error(f"unknown escape {escape[0]}")
        return chr(code)

    is_raw, text = token.text[0] != '"', token.text.removeprefix("r").strip("#")
    if not is_raw:
        text = re.sub(r"(\\\\)|\\\s+", r"\1", text)
    if text.startswith('"""\n') and text.endswith('"""'):
        *lines, indent = text[4:-3].split("\n")
        if indent.strip() or any(line.strip() and not line.startswith(indent) for line in lines):
            raise token.error('each line must be indented as far as the closing """')
        text = "\n".join(line.removeprefix(indent) if line.strip() else "" for line in lines)
    else:
        text = text[1:-1]
    return text if is_raw else re.sub(r"\\(u\{([0-9a-fA-F]{1,6})\}|.)", unescaped, text)
