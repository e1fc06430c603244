"""Codex's `-c key=value` flag: writing ours, and reading the caller's."""

import json
import re

from harness_adapters.protocol import Arguments
from policies.errors import BadInput
from policies.formats.documents import parse_toml


def override(key: str, value: object) -> tuple[str, str]:
    return "-c", f"{key}={_inline(value)}"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(key)}={_inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_inline, value)) + "]"
    # JSON's strings and booleans are TOML's, but for a bare DEL and the surrogates of undecodable file names.
    return re.sub("[\ud800-\udfff]", "?", json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f"))


def callers_settings(arguments: Arguments) -> dict[tuple[str, ...], object]:
    """Every key path that the caller's flags set. A table counts as itself and as each key in it."""
    found: dict[tuple[str, ...], object] = {}

    def note(path: tuple[str, ...], value: object) -> None:
        found[path] = value
        for key, each in value.items() if isinstance(value, dict) else ():
            note((*path, key), each)

    for text in arguments.values("-c", "--config"):
        key, _, value = text.partition("=")
        try:
            parsed = parse_toml(f"value = {value}", "-c")["value"]
        except BadInput:
            parsed = value.strip().strip("\"'")
        note(tuple(key.strip().split(".")), parsed)
    return found | {("features", name): True for name in arguments.values("--enable")}
