"""What the user's own set-up has Claude Code load and run."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness_adapters.claude import config
from harness_adapters.claude.declaration import CREDENTIALS, config_directory
from harness_adapters.protocol import Arguments
from harness_adapters.shared.loose_tables import Table, read_leniently, table_at
from harness_adapters.shared.set_up import commands_in, paths_named_in, with_directory
from harness_adapters.shared.users_files import imports_of
from policies.formats.documents import parse_json
from policies.world import World, expand

LOADED = (
    *("CLAUDE.md", "settings.json", "keybindings.json"),
    *("agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills", "themes", "workflows"),
)
PATH_FLAGS = ("--settings", "--plugin-dir", "--append-system-prompt-file", "--system-prompt-file")
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper")
_CLOUD_PREFIXES = {"aws": "AWS_", "gcloud": "GOOGLE_", "azure": "AZURE_"}


def commands(world: World, settings: Table) -> tuple[str, ...]:
    """Hooks, status lines and helpers."""
    return with_directory([*commands_in(settings), *helpers(settings)], "CLAUDE_CONFIG_DIR", config_directory(world))


def helpers(settings: Table) -> tuple[str, ...]:
    return tuple(settings[key] for key in _HELPERS if isinstance(settings.get(key), str))


def files(world: World, settings: Table, arguments: Arguments) -> list[Path]:
    directory = config_directory(world)
    found = [directory / name for name in LOADED]
    found += [*imports_of(world, [directory / "CLAUDE.md", *_rules(world, directory / "rules")])]
    found += _plugins(world, settings)
    # What this one reads is the harness's own login.
    named = paths_named_in(world, [str(settings.get("apiKeyHelper"))])
    found += [path for path in named if path.is_relative_to(world.home) and world.kind(path) == "file"]
    found += [expand(world, value, world.cwd) for value in arguments.values(*PATH_FLAGS) if "{" not in value]
    return list(dict.fromkeys(found))


def _rules(world: World, folder: Path, depth: int = 3) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for name in world.entries(folder, (".",)) if world.kind(folder) == "directory" else ():
            if name.endswith(".md"):
                yield folder / name
            elif depth:
                yield from _rules(world, folder / name, depth - 1)


def _plugins(world: World, settings: Table) -> list[Path]:
    """A marketplace in a directory is used where it is."""
    directory = config.plugins_directory(world)
    known = read_leniently(world, directory / "known_marketplaces.json", parse_json)
    markets = [*known.values(), *table_at(settings, "extraKnownMarketplaces").values()]
    places = [table_at(each, "source").get("path") for each in markets]
    places += [table_at(each).get("installLocation") for each in markets]
    installed = table_at(read_leniently(world, directory / "installed_plugins.json", parse_json), "plugins")
    for copies in installed.values():
        places += [table_at(copy).get("installPath") for copy in copies] if isinstance(copies, list) else []
    paths = [
        expand(world, each, world.home) for each in places if isinstance(each, str) and each.startswith(("/", "~"))
    ]
    return [directory, *(path for path in paths if not path.is_relative_to(directory))]


def others_variables(settings: Table, grants: tuple[str, ...]) -> dict[str, str]:
    """The variables that the settings set, less Claude's own and its provider's."""
    own = (
        "ANTHROPIC_",
        "CLAUDE_",
        *CREDENTIALS,
        *(prefix for each, prefix in _CLOUD_PREFIXES.items() if each in grants),
    )
    variables = {name: str(value) for name, value in table_at(settings, "env").items()}
    return {
        name: value
        for name, value in variables.items()
        if not (name.startswith(own) or name.upper().endswith("_PROXY") or (value.isdecimal() and len(value) < 8))
    }
