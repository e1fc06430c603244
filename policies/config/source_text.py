"""A config file's text: its document, and the comments that a rewrite of it loses."""

import json
import re
from collections import Counter
from pathlib import Path

from policies.config.layers import Document
from policies.documents import parse_json
from policies.errors import BadInput

# Strings are matched too, so that nothing inside one is taken for a mark or a comment.
_TOKEN = re.compile(r"""("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$]++)|(//[^\r\n]*+|/\*.*?\*/)|([{}:])""", re.S)


def parse_document(text: str, source: Path | str) -> Document:
    """A key that is set twice is refused: the parser would keep the last, and drop a rule unseen."""
    document = parse_json(text, source)
    if not isinstance(document, dict | None):
        raise BadInput(f"{source}:1: expected keys and values at the top level; fix or remove the file")
    # A dropped key takes a colon with it, and counting those is ten times quicker than looking.
    if text.count(":") != json.dumps(document, check_circular=False).count(":"):
        _refuse_repeated_keys(text, source)
    return document or {}


def _refuse_repeated_keys(text: str, source: Path | str) -> None:
    objects: list[set[str]] = []
    key = ""
    for token in _TOKEN.finditer(text):
        key, mark = token[1] or key, token[3]
        if mark == "{":
            objects.append(set())
        elif mark == "}":
            objects.pop()
        elif mark:
            name = key[1:-1] if key[0] in "\"'" else key
            if name in objects[-1]:
                line = text.count("\n", 0, token.start()) + 1
                raise BadInput(f"{source}:{line}: {name!r} is set twice; merge the two")
            objects[-1].add(name)


def lost_comments(before: str, after: str) -> list[str]:
    comments = _comments(before)
    return list((comments - _comments(after)).elements()) if comments else []


def _comments(text: str) -> Counter[str]:
    return Counter(comment for _, comment, _ in _TOKEN.findall(text) if comment)
