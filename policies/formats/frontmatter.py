"""Markdown frontmatter as people write it, which is often not quite YAML."""

import re
from pathlib import Path
from typing import Any

from policies.errors import BadInput
from policies.formats.documents import parse_own_yaml

MAX_FRONTMATTER = 128_000

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"([A-Za-z_][\w.-]*)[ \t]*:[ \t]*(.*)", re.DOTALL)
_ENTRY_START = re.compile(r"^(?=[A-Za-z_][\w.-]*[ \t]*:)", re.MULTILINE)


def split_frontmatter(text: str, source: Path | str = "a Markdown file") -> tuple[dict[str, Any], str]:
    """The fields and the body. A value that is not YAML is the text that was typed."""
    fields, body, _ = read_frontmatter(text, source)
    return fields, body


def read_frontmatter(text: str, source: Path | str = "a Markdown file") -> tuple[dict[str, Any], str, bool]:
    """The fields, the body, and whether a strict reader would find those same fields."""
    clean = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    block = _BLOCK.match(clean)
    if not block:
        return {}, clean, True
    head, body = block[1], clean[block.end() :]
    if len(head) > MAX_FRONTMATTER:
        raise BadInput(f"{source}: frontmatter of more than {MAX_FRONTMATTER:,} characters; move text to the body")
    fields = _strict(head)
    if fields is not None:
        return fields, body, clean.startswith("---\n") and block[0].endswith("\n---\n")
    fields = _loose(head)
    # With no field at all, the dashes were rules around a paragraph.
    return (fields, body, False) if fields else ({}, clean, True)


def join_frontmatter(fields: dict[str, Any], body: str) -> str:
    """Write fields that every YAML reader accepts."""
    from policies.formats.yaml_loader import dump

    return f"---\n{dump(fields)}---\n{body}"


def _strict(head: str) -> dict[str, Any] | None:
    try:
        fields = parse_own_yaml(head, "frontmatter")
    except BadInput:
        return None
    return fields if isinstance(fields, dict) else None if head.strip() else {}


def _loose(head: str) -> dict[str, Any]:
    """Read each key alone, so that one bad value costs no other."""
    fields: dict[str, Any] = {}
    for entry in _ENTRY_START.split(head):
        if pair := _KEY.match(entry):
            alone = _strict(f"{pair[1]}: {pair[2]}") or {}
            fields[pair[1]] = alone[pair[1]] if pair[1] in alone else " ".join(pair[2].split())
    return fields
