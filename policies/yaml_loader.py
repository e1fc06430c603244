"""Reading YAML safely. `documents.parse_yaml` imports this on first use, since PyYAML is slow to load."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from policies.documents import MAX_DEPTH
from policies.errors import BadInput

MAX_YAML_NODES = 200_000
_BOOLEANS = {"true": True, "false": False}


class _YamlLoader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# No format of ours holds dates, and JSON cannot: they stay the text that was typed.
_YamlLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
# As in YAML 1.2, which the harnesses write: `off`, `no` and `yes` are words.
_YamlLoader.add_constructor("tag:yaml.org,2002:bool", lambda _, node: _BOOLEANS.get(node.value.lower(), node.value))


def load(text: str, source: Path | str) -> Any:
    try:
        _check_yaml_size(text, source)
        return yaml.load(text, _YamlLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{source}:{line}: not valid YAML ({error.problem}); fix that line") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{source}: not valid YAML ({str(error).splitlines()[0]}); fix the file") from None


def _check_yaml_size(text: str, source: Path | str) -> None:
    """Measure the document as its aliases would expand, before anything recurses into it."""
    nodes = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _YamlLoader):
        if isinstance(event, yaml.AliasEvent):
            nodes += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, nodes))
            anchored[event.anchor] = MAX_YAML_NODES  # an alias to an open collection never ends
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchored[anchor] = nodes - before
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) // 100
            nodes += anchored[event.anchor]
        if nodes > MAX_YAML_NODES or len(open_collections) > MAX_DEPTH:
            raise BadInput(
                f"{source}: more than {MAX_YAML_NODES:,} values or {MAX_DEPTH} levels once aliases expand; simplify it"
            )
