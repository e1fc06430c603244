"""A plan holds its record's fixed members as the sink takes them: JSON without the outer braces."""

import json
from collections.abc import Mapping
from typing import Any


def members_of(fields: Mapping[str, object]) -> str:
    return json.dumps(fields, separators=(",", ":"), default=str)[1:-1]


def fields_of(members: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(f"{{{members}}}")
    return fields
