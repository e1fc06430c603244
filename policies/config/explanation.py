"""Values and their provenance in words, for `get`, `explain` and the panel."""

import json
import math
from typing import Any

from policies.config.layers import Document
from policies.config.resolver import Claim, Provenance, holds_items


def as_text(value: Any) -> str:
    """Strings as they are, and the rest as compact JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def from_text(text: str) -> Any:
    """JSON if it parses, and otherwise the string itself."""
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return text


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def explanation_lines(provenance: Provenance) -> list[str]:
    winner, path = provenance.winner, provenance.winner.path
    lines = [f"{'.'.join(path)}: {provenance.reason}", f"  value: {as_text(winner.value)}"]
    if origin := _origin(winner):
        details = "".join(f", {key} {value}" for key, value in origin.items() if key != "origin")
        lines.append(f"  origin: {origin['origin']}{details}")
    for claim in provenance.shadowed:
        place = "" if claim.path == path else f"{'.'.join(claim.path)} = "
        lines.append(f"  shadows: {place}{as_text(claim.value)} in {claim.layer.label}")
    return lines


def explanation_record(provenance: Provenance) -> Document:
    return {
        **_record(provenance.winner),
        "reason": provenance.reason,
        **_origin(provenance.winner),
        "shadowed": [_record(claim) for claim in provenance.shadowed],
    }


def _record(claim: Claim) -> Document:
    layer = claim.layer
    return {
        "path": ".".join(claim.path),
        "value": claim.value,
        "scope": layer.scope,
        "file": layer.name,
        "lock": claim.lock,
    }


def _origin(claim: Claim) -> Document:
    if not holds_items(claim.path[:-1]):
        return {}
    return {key: claim.value[key] for key in ("origin", "source", "confidence") if claim.value.get(key) is not None}
