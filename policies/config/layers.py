"""One scope's document, checked and ready to resolve."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from policies.errors import BadInput, BadValue, did_you_mean, unknown
from policies.formats.documents import as_mapping, parse_own_json, validate
from policies.steps import STARTUP

Scope = Literal["org", "user", "workspace", "repo"]
Kind = Literal["rule", "preference", "policy", "convention", "reference"]
IndexScope = Literal["workspace", "user"]
Document = dict[str, Any]
KeyPath = tuple[str, ...]

FILE_NAMES: dict[Scope, str] = {
    "org": "managed.json",
    "user": "user.json",
    "workspace": "workspace.json",
    "repo": "repo.json",
}
"""In lock order."""
CHECKOUT_SCOPES: tuple[Scope, ...] = ("workspace", "repo")
CATEGORIES = ("conventions", "skills", "agents", "mcp", "commands", "tools")
FORBIDDEN_KEYS = ("model", "apiUrl", "effort", "token")
FLAT_IDENTITY = {owner + key.title(): (owner, key) for owner in ("org", "workspace") for key in ("slug", "id", "name")}


@dataclass(frozen=True, eq=False)
class ConfigLayer:
    scope: Scope
    name: str
    """The file as messages name it."""
    values: Document
    """With identity nested, and without nulls, lock marks and `$schema`."""
    locked: frozenset[str] = frozenset()
    """Dotted paths, from the `locked` list and from each `"locked": true`."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.scope})"

    def locks(self, path: KeyPath) -> bool:
        """Whether this layer's value at `path`, if it has one, is locked by its place."""
        ancestors = (".".join(path[:end]) for end in range(1, len(path) + 1))
        return self.scope == "org" or (bool(self.locked) and not self.locked.isdisjoint(ancestors))


def parse_document(text: str, source: Path | str) -> Document:
    return as_mapping(parse_own_json(text, source), source)


def with_layer(layers: Iterable[ConfigLayer], layer: ConfigLayer) -> list[ConfigLayer]:
    """`layers` in lock order, with `layer` in place of the one of its scope."""
    others = (each for each in layers if each.scope != layer.scope)
    return sorted([*others, layer], key=lambda each: list(FILE_NAMES).index(each.scope))


def layer_of(
    scope: Scope, document: Document, source: Path | str | None = None, name: str | None = None
) -> ConfigLayer:
    """Check a document. `source` names it in errors, and `name` in provenance."""
    from policies.config.schema import WorkspaceConfig  # a launch with no config files defines no models

    name = name or FILE_NAMES[scope]
    source = source or name
    for key in document:
        if key in FORBIDDEN_KEYS:
            raise BadInput(f"{source}: {key!r} belongs in a harness's own settings; remove it")
        if remedy := _misplaced(scope, key, document[key]):
            raise BadInput(f"{source}: {key!r} would not be enforced; {remedy}")
    marked: set[str] = set()
    values = _without_marks(document, (), marked)
    for path in _launch_paths(values["launch"] if isinstance(values.get("launch"), dict) else {}).values():
        if path.endswith(".locked"):  # a real mark is gone by now
            problem = "should be true or false, without quotes"
            raise BadValue(f"{source}: {path}: {problem}; correct that value", path, problem)
    config = validate(WorkspaceConfig, values, source)
    if scope == "org" and "team" in values:
        from policies.config.team import team_in

        team_in(values, source)
    for step in config.launch.steps:
        if step not in (names := [each.name for each in STARTUP]):
            problem = unknown("step", step, names)
            raise BadValue(f"{source}: launch.steps: {problem}", "launch.steps", problem)
    if "launch" in values:
        values["launch"] = config.launch.model_dump(mode="json", by_alias=True, exclude_unset=True)
    values = with_nested_identity(values)
    values.pop("$schema", None)
    values.pop("locked", None)
    # Accept a lock on `launch` in any letter case. Otherwise it would match no key, and so lock nothing.
    spelled = _launch_paths(values.get("launch", {}))
    listed = {spelled.get(path.strip().lower()) or canonical(path) for path in config.locked}
    return ConfigLayer(scope, name, values, frozenset(marked | listed))


def _misplaced(scope: Scope, key: str, value: object) -> str | None:
    """What to do about a top-level key that was meant as a limit. Other tools' keys are kept, so its value must fit."""
    from policies.config.launch_policy import LaunchRules

    first, dot, _ = key.strip().lower().partition(".")
    if first in ("launch", "locked") and key != first:
        return f"nest each part in the one before, starting with {first!r}" if dot else f"write it as {first!r}"
    if not (isinstance(value, dict) and (inner := value.keys() - {"locked"})):
        return None
    if first == "team" and key != first and scope == "org":
        return "write it as 'team'"
    if key in ("sandbox", "limits"):
        fields = getattr(LaunchRules.model_fields[key].annotation, "model_fields", {})
        if inner <= {field.alias or name for name, field in fields.items()}:
            return "move it into 'launch'"
    is_launch = key != "launch" and inner <= LaunchRules.model_fields.keys()
    return "write it as 'launch'" if is_launch and did_you_mean(key, ["launch"]) else None


def with_nested_identity(document: Document) -> Document:
    """A copy in which a key such as `orgName` has become `org.name`, unless that is set too."""
    result = dict(document)
    for flat, (owner, key) in FLAT_IDENTITY.items():
        if (value := result.pop(flat, None)) is not None and (result.get(owner) or {}).get(key) is None:
            result[owner] = {**(result.get(owner) or {}), key: value}
    return result


def canonical(dotted: str) -> str:
    """Spell a flat identity key, such as `orgName`, in its nested form. Any other path is unchanged."""
    return ".".join(FLAT_IDENTITY.get(dotted, (dotted,)))


def _launch_paths(section: Document, prefix: str = "launch") -> dict[str, str]:
    """Each dotted path of the section, by its lower case."""
    paths = {prefix.lower(): prefix}
    for key, value in section.items():
        paths |= _launch_paths(value if isinstance(value, dict) else {}, f"{prefix}.{key}")
    return paths


def _without_marks(mapping: Document, path: KeyPath, marked: set[str]) -> Document:
    """Copy `mapping` without its nulls, moving each `"locked": true` into `marked`."""
    plain = {}
    for key, value in mapping.items():
        if key == "locked" and path and isinstance(value, bool):
            if value:
                marked.add(".".join(path))
        elif isinstance(value, dict):
            plain[key] = _without_marks(value, (*path, key), marked)
        elif value is not None:
            plain[key] = value
    return plain
