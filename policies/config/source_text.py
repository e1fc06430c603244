"""A config file's text: its document, and the comments that a rewrite of it loses."""

import re
from collections import Counter
from pathlib import Path

from policies.config.layers import Document
from policies.formats.documents import JSON_TOKEN, as_mapping, parse_own_json


def parse_document(text: str, source: Path | str) -> Document:
    return as_mapping(parse_own_json(text, source), source)


def lost_comments(before: str, after: str) -> list[str]:
    comments = comments_in(before)
    return list((comments - comments_in(after)).elements()) if comments else []


def comments_in(text: str) -> Counter[str]:
    return Counter(token[2] for token in re.finditer(JSON_TOKEN, text) if token[2]) if "/" in text else Counter()
