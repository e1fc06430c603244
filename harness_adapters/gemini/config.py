"""Reading Gemini CLI's settings, extensions and `.env`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from harness_adapters.gemini.declaration import CREDENTIALS, FOLDER, INSTRUCTIONS, config_directory
from harness_adapters.protocol import IsSecret
from harness_adapters.shared.loose_tables import Table, other_keys, read_leniently, table_at, texts_in, with_texts
from policies import IS_MACOS
from policies.formats.documents import parse_json, read_text
from policies.mcp.servers import FoundServer
from policies.world import World

SETTINGS, SWITCHES = "settings.json", "mcp-server-enablement.json"
_SYSTEM = Path("/Library/Application Support/GeminiCli" if IS_MACOS else "/etc/gemini-cli")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|: )[ \t]*("(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`|[^#\r\n]*).*\n?""", re.M
)
_KEPT = ("command", "args", "env", "cwd", "url", "httpUrl", "headers", "type", "description")


def users_settings(world: World) -> Table:
    return read_leniently(world, config_directory(world) / SETTINGS, parse_json)


def context_names(settings: Table) -> list[str]:
    """The names of files of instructions. The usual one counts whatever the setting says."""
    chosen = table_at(settings, "context").get("fileName")
    return list(dict.fromkeys([*([chosen] if isinstance(chosen, str) else texts_in(chosen)), INSTRUCTIONS]))


def variables(world: World) -> dict[str, str]:
    """Those that the user's `.env` sets."""
    text = read_text(world, config_directory(world) / ".env") or ""
    return {name: value.strip().strip("\"'`") for name, value in _ASSIGNMENT.findall(text)}


def less_others_secrets(text: str, is_secret: IsSecret) -> str:
    def kept(line: re.Match[str]) -> str:
        return line[0] if line[1] in CREDENTIALS or not is_secret(line[1], line[2].strip().strip("\"'`")) else ""

    return _ASSIGNMENT.sub(kept, text)


def other_layers(world: World) -> Iterator[tuple[Literal["user", "project", "plugin"], Path, Table]]:
    """The files that can define servers beside the user's settings, or over them."""
    system = world.cwd / (world.variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM / SETTINGS)
    defaults = world.cwd / (world.variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json")
    for path in (system, defaults):
        yield "user", path, read_leniently(world, path, parse_json)
    yield "project", (path := world.cwd / FOLDER / SETTINGS), read_leniently(world, path, parse_json)
    for folder in extensions(world):
        yield "plugin", (path := folder / "gemini-extension.json"), read_leniently(world, path, parse_json)


def extensions(world: World) -> list[Path]:
    """Where each really is. One that `extensions link` made names its source."""
    top, found = config_directory(world) / "extensions", []
    for name in (name for name, kind in world.entries(top).items() if kind != "file"):
        record = read_leniently(world, top / name / ".gemini-extension-install.json", parse_json)
        found.append(top / (str(record.get("source")) if record.get("type") == "link" else name))
    return found


def own_servers(world: World) -> list[FoundServer]:
    layers = [("user", config_directory(world) / SETTINGS, users_settings(world)), *other_layers(world)]
    found: dict[str, FoundServer] = {}
    for scope, path, data in layers:
        for name, entry in table_at(data, "mcpServers").items():
            if isinstance(entry, dict) and (scope != "plugin" or name not in found):
                definition = _definition(entry, path.parent)
                found[name] = FoundServer(name, scope, path, definition, other_keys(entry, _KEPT))
    settings = [data for scope, _, data in layers if scope != "plugin"]
    return [server for name, server in found.items() if _is_on(world, name, settings)]


def _is_on(world: World, name: str, layers: list[Table]) -> bool:
    switches = read_leniently(world, config_directory(world) / SWITCHES, parse_json)
    lists = [table_at(data, "mcp") for data in layers]
    return table_at(switches, name.lower().strip()).get("enabled") is not False and all(
        name not in texts_in(each.get("excluded")) and name in (texts_in(each.get("allowed")) or [name])
        for each in lists
    )


def _definition(entry: Table, folder: Path) -> Table:
    def in_our_form(text: str) -> str:
        text = text.replace("${extensionPath}", str(folder)).replace("${/}", "/")
        return re.sub(r"\$(\w+)", r"${\1}", text)

    definition = {key: entry[key] for key in _KEPT if entry.get(key)}
    if "httpUrl" in definition:
        definition["url"] = definition.pop("httpUrl")
    return dict(with_texts(definition, in_our_form))
