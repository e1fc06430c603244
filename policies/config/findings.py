"""What is valid in a config, yet probably not what its author meant."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from pydantic import BaseModel

from policies.config.layers import CHECKOUT_SCOPES, ConfigLayer, KeyPath
from policies.config.resolver import Resolution, resolve
from policies.config.team import Team, team_in
from policies.dispatch.worktrees import naming_mistakes
from policies.errors import did_you_mean


@dataclass(frozen=True)
class ConfigFinding:
    level: Literal["error", "warning", "note"]
    message: str


def near_misses(layer: ConfigLayer) -> list[str]:
    """Unknown keys that look like known ones, locks that cover nothing, and names that no worktree can have."""
    alone = resolve([layer])
    misses = [*_mistyped(alone.config, ()), *naming_mistakes(alone.config), *team_mistakes(layer)]
    paths = {".".join(leaf[:end]) for leaf in alone.leaves for end in range(1, len(leaf) + 1)}
    for lock in sorted(layer.locked - paths):
        misses.append(f"the lock on {lock!r} covers nothing that this file sets{did_you_mean(lock, paths)}")
    return misses


def team_mistakes(layer: ConfigLayer) -> Iterator[str]:
    """Keys that look as if they handed something out, and do not."""
    section = layer.values.get("team")
    if layer.scope != "org":
        if isinstance(section, dict) and section.keys() & {each.alias for each in Team.model_fields.values()}:
            yield "team has an effect only in the org's config"
        return
    for key, meant in (("roles", "packages"), ("skills", "packages"), ("mcpServers", "mcpServers")):
        if key in layer.values:
            yield f"{key} hands out nothing here; use team.{meant}"
    yield from _mistyped(team_in(layer.values), ("team",))


def _mistyped(value: Any, path: KeyPath) -> Iterator[str]:
    children: dict[str, Any] = {}
    if isinstance(value, BaseModel):
        fields = {field.alias or name: name for name, field in type(value).model_fields.items()}
        for key in value.model_extra or ():
            if hint := did_you_mean(key, (known for known in fields if _resembles(key.lower(), known.lower()))):
                yield f"unknown key {'.'.join((*path, key))!r}{hint}"
        children = {key: getattr(value, name) for key, name in fields.items() if name in value.model_fields_set}
        children.pop("consolidated", None)
    elif isinstance(value, dict):
        children = value
    elif isinstance(value, tuple):
        children = {str(number): entry for number, entry in enumerate(value)}
    for key, child in children.items():
        yield from _mistyped(child, (*path, key))


def _resembles(key: str, known: str) -> bool:
    """Whether `key` looks like a typo of `known`. It is strict: other tools keep keys here, and a hit fails `lint`."""
    return sorted(key) == sorted(known) or SequenceMatcher(None, key, known).ratio() >= 0.75


def findings(resolution: Resolution) -> list[ConfigFinding]:
    config = resolution.config
    scopes = {layer.scope for layer in resolution.layers}
    warnings = [
        f"{'.'.join(claim.path)} in {claim.layer.label} has no effect: it is {winner.lock} by {winner.layer.label}"
        for claim, winner in resolution.overruled()
    ]
    warnings += [f"{layer.label}: {miss}" for layer in resolution.layers for miss in near_misses(layer)]
    if scopes.isdisjoint(CHECKOUT_SCOPES):
        warnings.append("this project has no config file; run agent-compose config init")
    notes = {
        "no org file applies": "org" not in scopes,
        "there is no user file; agent-compose config init --scope user makes one": "user" not in scopes,
        "the workspace is not linked to a server: workspace.id is not set": not config.workspace.id,
        **{f"{name} is not set": name not in resolution.data for name in ("vision", "commands", "languages")},
        "sources are declared but not indexed; run agent-compose config build": (
            "sources" in resolution.data and not config.consolidated
        ),
    }
    return [
        *(ConfigFinding("warning", message) for message in dict.fromkeys(warnings)),
        *(ConfigFinding("note", message) for message, applies in notes.items() if applies),
    ]
