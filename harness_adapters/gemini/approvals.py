"""Keeping Gemini CLI's questions about MCP tools.

It approves each server on its allow-list, by a rule with the rank of a user's rule of priority 100. Of two that rank
alike the earlier holds, and policy files come first. So files at that priority put back what bare Gemini would do.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import tomli_w

from harness_adapters.gemini import config
from harness_adapters.gemini.declaration import FOLDER, config_directory
from harness_adapters.protocol import File, Seat
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at, texts_in
from policies.formats.documents import parse_toml
from policies.world import World, expand

POLICY = "--policy"
_PRIORITY = 100
_MCP = "mcp_"


def files(seat: Seat, names: Mapping[str, str]) -> list[File]:
    """`names` has the role's name for each server, by Gemini's. One bad rule voids its file, so ours have their own."""
    settings = table_at(config.users_settings(seat.world), "mcp")
    approved = texts_in(settings.get("allowed"))
    asked = [name for name, in_role in names.items() if in_role not in approved]
    rules = {"yours": _outranked(seat), "asking": [rule for name in asked for rule in _as_bare(name, settings)]}
    return [
        File(f"{FOLDER}/role-policy-{kind}.toml", tomli_w.dumps({"rule": [r | {"priority": _PRIORITY} for r in each]}))
        for kind, each in rules.items()
        if each
    ]


def _as_bare(server: str, settings: Table) -> list[Table]:
    tools = {"toolName": "*", "mcpName": server}
    ask = tools | {"decision": "ask_user"}
    return [
        ask | {"modes": ["plan"], "toolAnnotations": {"readOnlyHint": True}, "interactive": True},
        tools | {"decision": "deny", "modes": ["plan"]},
        ask
        | {"modes": ["default", "autoEdit"]}
        | ({"interactive": True} if settings.get("autoAllowInHeadless") else {}),
    ]


def _outranked(seat: Seat) -> list[Table]:
    """The user's rules for MCP tools that the approval would hide, the strongest first."""
    rules = [rule for rule in _users_rules(seat) if type(rule.get("priority")) is int and rule["priority"] <= _PRIORITY]
    narrowed = map(_for_mcp_tools, sorted(rules, key=lambda rule: -rule["priority"]))
    return [rule for rule in narrowed if rule.get("toolName")]


def _for_mcp_tools(rule: Table) -> Table:
    if "mcpName" in rule:
        return rule
    named = rule.get("toolName")
    names = [f"{_MCP}*" if name == "*" else name for name in ([named] if isinstance(named, str) else texts_in(named))]
    return rule | {"toolName": [name for name in names if name.startswith(_MCP)]}


def _users_rules(seat: Seat) -> Iterator[Table]:
    world = seat.world
    given = [path.strip() for value in seat.arguments.values(POLICY) for path in value.split(",")]
    named = given or texts_in(config.users_settings(world).get("policyPaths"))
    for place in [expand(world, path, world.cwd) for path in named] or [config_directory(world) / "policies"]:
        for path in _policy_files(world, place):
            rules = read_leniently(world, path, parse_toml).get("rule")
            yield from map(table_at, rules if isinstance(rules, list) else ())


def _policy_files(world: World, place: Path) -> list[Path]:
    paths = [place / name for name in sorted(world.entries(place))] if world.kind(place) == "directory" else [place]
    return [path for path in paths if path.suffix == ".toml"]
