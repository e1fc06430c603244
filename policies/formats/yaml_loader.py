"""Reading and writing YAML. `documents` imports this on first use, since PyYAML is slow to load."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from policies.errors import BadInput
from policies.formats.documents import MAX_DEPTH, MAX_VALUES

_TAG = "tag:yaml.org,2002:"
_BOOLEANS = {"true": True, "false": False}
# Remedies for common mistakes that the parser's own message does not point to.
_LIKELY_CAUSES = {
    r"^ *\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break space with a plain one",
    "^```": "remove the code fence",
    r"(?:[-:,] +|[\[,])[*@`]": "put quotes around a value that starts with *, @ or `",
}


class Loader(yaml.CSafeLoader):
    """As in YAML 1.2, which the harnesses write: `off`, `yes`, `1:30`, `1_000` and `007` are text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class VerbatimLoader(Loader):
    """A number is text too, unless it would be written back as it was typed."""


def _text(loader: Loader, node: yaml.ScalarNode) -> str:
    return loader.construct_scalar(node)


def _boolean(loader: Loader, node: yaml.ScalarNode) -> object:
    return _BOOLEANS.get(_text(loader, node).lower(), node.value)


def _number(loader: Loader, node: yaml.ScalarNode) -> object:
    text = _text(loader, node)
    if re.search(r"[:_]|^[-+]?(0\d+)?$", text):
        return text
    number = loader.construct_yaml_int(node) if node.tag == f"{_TAG}int" else loader.construct_yaml_float(node)
    return text if isinstance(loader, VerbatimLoader) and str(number) != text else number


# No format of ours holds dates, and JSON cannot: they stay the text that was typed. So does a lone `=`.
for _kind, _read in {"timestamp": _text, "value": _text, "bool": _boolean, "int": _number, "float": _number}.items():
    Loader.add_constructor(_TAG + _kind, _read)


def load(text: str, source: Path | str, loader: type[Loader]) -> Any:
    try:
        _check_yaml_size(text, source)
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # A key that lacks its colon is noticed on the line after it.
        near = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
        remedy = next((fix for mark, fix in _LIKELY_CAUSES.items() if re.search(mark, near, re.M)), "fix that line")
        raise BadInput(f"{source}:{line}: not valid YAML ({error.problem}); {remedy}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{source}: not valid YAML ({str(error).splitlines()[0][:200]}); fix the file") from None


def dump(data: object) -> str:
    """Write YAML, with keys in the given order and no line folded."""
    return yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def _check_yaml_size(text: str, source: Path | str) -> None:
    """Measure the document as its aliases would expand, before anything recurses into it."""
    nodes = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # its values and its levels
    open_collections: list[tuple[str | None, int]] = []
    levels_inside = [0]
    for event in yaml.parse(text, Loader):
        levels = 0
        if isinstance(event, yaml.AliasEvent):
            size, levels = anchored.get(event.anchor, (0, 0))
            nodes += size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, nodes))
            levels_inside.append(0)
            anchored[event.anchor] = MAX_VALUES, 0  # an alias to an open collection never ends
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            levels = levels_inside.pop() + 1
            anchored[anchor] = nodes - before, levels
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 100
            anchored[event.anchor] = size, 0
            nodes += size
        levels_inside[-1] = max(levels_inside[-1], levels)
        if nodes > MAX_VALUES or len(open_collections) + levels > MAX_DEPTH:
            raise BadInput(
                f"{source}: more than {MAX_VALUES:,} values or {MAX_DEPTH} levels once aliases expand; simplify it"
            )
