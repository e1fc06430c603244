"""What every launch knows of Claude Code, also one that does not use it."""

import json
from pathlib import Path
from typing import ClassVar

from harness_adapters.protocol import Belongings, Declaration, Sources
from harness_adapters.shared.loose_tables import Table, mentions
from policies.roles.composition import Identity
from policies.roles.layouts import Layout, LoadPoints
from policies.world import World, directory_from, expand

STATE = ".claude.json"
OLDER_STATE = ".config.json"
LOGIN = ".credentials.json"
FOUNDRY_KEYS = ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN")
CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_IDENTITY_TOKEN"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN"),
    *("ANTHROPIC_AWS_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", *FOUNDRY_KEYS),
)
# They are no credentials for the model, but a login needs them.
_LOGIN_VARIABLES = ("MCP_CLIENT_SECRET", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE")
ROLE_SETTINGS = "claude-settings.json"
_RULE = (".claude/rules/agent-compose.md",)
_SOURCES = {"skills": (".claude/skills",), "agents": (".claude/agents",), "commands": (".claude/commands",)}


def config_directory(world: World) -> Path:
    return directory_from(world, "CLAUDE_CONFIG_DIR", ".claude")


def chosen_directory(world: World) -> Path | None:
    """The directory that the caller prepared for seats."""
    chosen = world.variable("AGENT_COMPOSE_CLAUDE_CONFIG_DIR")
    return expand(world, chosen, world.cwd) if chosen else None


def login_store(world: World) -> str | None:
    """The directory that the bare harness is told to keep its login in, as typed. Empty or None is `~/.claude`."""
    chosen = world.variable("CLAUDE_SECURESTORAGE_CONFIG_DIR")
    return world.variable("CLAUDE_CONFIG_DIR") if chosen is None else chosen


def state_path(world: World) -> Path:
    # Claude prefers the older name wherever such a file exists.
    if world.kind(older := config_directory(world) / OLDER_STATE) == "file":
        return older
    return (config_directory(world) if world.variable("CLAUDE_CONFIG_DIR") else world.home) / STATE


def console_profiles(world: World) -> list[Path]:
    """The directory of a Console login that has no API key, if there is such a login."""
    usual = directory_from(world, "XDG_CONFIG_HOME", ".config") / "anthropic"
    directory = expand(world, world.variable("ANTHROPIC_CONFIG_DIR") or str(usual), world.cwd)
    return [directory] if world.kind(directory / "credentials") == "directory" else []


def role_settings(identity: Identity) -> Table:
    return {
        "theme": f"custom:aos-{identity.role}",
        "spinnerVerbs": {"mode": "replace" if identity.verbs else "append", "verbs": list(identity.verbs)},
        "spinnerTipsEnabled": True,
        "spinnerTipsOverride": {"excludeDefault": bool(identity.tips), "tips": list(identity.tips)},
    }


class ClaudeDeclaration(Declaration):
    name = "claude"
    layout = Layout(
        name,
        repo=LoadPoints("CLAUDE.md", ".claude/skills", additions=_RULE, displaces=("AGENTS.md",)),
        home=LoadPoints(".claude/CLAUDE.md", ".claude/skills", additions=_RULE),
        cascade=True,
    )
    workspace_sources: ClassVar[Sources] = {
        "conventions": ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"),
        **_SOURCES,
    }
    user_sources: ClassVar[Sources] = {"conventions": (".claude/CLAUDE.md", ".claude/rules"), **_SOURCES}

    def belongings(self, world: World) -> Belongings:
        directory, profiles = config_directory(world), console_profiles(world)
        stores = (expand(world, login_store(world) or "~/.claude", world.cwd), *filter(None, [chosen_directory(world)]))
        state = (state_path(world), directory / "backups", world.home / f"{STATE}.backup")
        return Belongings(
            # A token is refreshed by a rename, with locks beside it, so the whole directory has to be writable.
            writable=(directory, *stores, *profiles),
            logins=(*(each / LOGIN for each in stores), *(each / "credentials" for each in profiles), *state),
            server_secrets=state,
            project_settings=(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json"),
            variables=(*CREDENTIALS, *_LOGIN_VARIABLES),
            is_complete=not mentions(world, [directory / "settings.json"], (*CREDENTIALS, "autoMemoryDirectory")),
        )

    def global_instructions(self, world: World) -> Path:
        return config_directory(world) / "CLAUDE.md"

    def bundle_files(self, identity: Identity) -> dict[str, str]:
        return {ROLE_SETTINGS: json.dumps(role_settings(identity), indent=2) + "\n"}


DECLARATION = ClaudeDeclaration()
