"""The JSON Schema that editors use. `python -m policies.config.json_schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from policies.config.edits import SCHEMA_URL
from policies.config.layers import FORBIDDEN_KEYS
from policies.config.schema import WorkspaceConfig
from policies.config.team import Team


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = WorkspaceConfig.model_json_schema(schema_generator=_Untitled)
    team = Team.model_json_schema(schema_generator=_Untitled)
    schema["$defs"] |= {**team.pop("$defs"), "Team": team}
    schema["properties"]["team"] = {"$ref": "#/$defs/Team"}
    for part in (*schema["$defs"].values(), *schema["properties"].values()):
        _allow_lock_marks(part)
    schema["properties"].update(dict.fromkeys(FORBIDDEN_KEYS, False))
    schema["$defs"]["Item"]["anyOf"] = [{"required": ["text"]}, {"required": ["doc"]}]
    return {"$schema": _Untitled.schema_dialect, "$id": SCHEMA_URL, **schema}


def _allow_lock_marks(part: dict[str, Any]) -> None:
    """Let every object say `"locked": true`. The models lack the key, since it is taken out before they see it."""
    if part.get("type") == "object":
        for child in part.setdefault("properties", {}).values():
            _allow_lock_marks(child)
        part["properties"]["locked"] = {"type": "boolean", "description": "Lower scopes cannot override this."}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
