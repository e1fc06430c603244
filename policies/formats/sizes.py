"""Sizes as people type them, such as `500M`, `1.5 GB` or `4GiB`."""

import re

_UNITS = " kmgt"


def bytes_in(text: str) -> int | None:
    """None if it is no size. A number needs its unit, unless it is 0."""
    if found := re.fullmatch(r"(?i)\s*(?:(\d{1,9}(?:\.\d+)?) ?([kmgt])i?b?|0)\s*", text):
        return int(float(found[1]) * 1024 ** _UNITS.index(found[2].lower())) if found[1] else 0
    return None


def size_text(count: float) -> str:
    """A size to two decimals, in a form that `bytes_in` reads."""
    power = max((each for each in range(1, len(_UNITS)) if count >= 1024**each), default=1)
    return f"{round(count / 1024**power, 2):g}{_UNITS[power].upper()}"
