"""A role as Claude Code's interface shows it: name, theme, spinner and status line."""

import contextlib
import json

from harness_adapters.claude import config
from harness_adapters.claude.declaration import (
    ROLE_SETTINGS,
    config_directory,
    role_settings,
)
from harness_adapters.claude.home import ancestor_excludes, seat_directory
from harness_adapters.protocol import File, Seat, Setup
from policies.errors import BadInput
from policies.roles.composition import Bundle

# With these the caller names the conversation, or takes up one that has its name.
NAMING_FLAGS = ("--name", "-n", "--continue", "-c", "--resume", "-r", "--from-pr", "--teleport")


def interface_setup(seat: Seat, seat_name: str, bundle: Bundle) -> Setup:
    # Claude lists a conversation by this name in place of its subject, so the role's name alone would hide them all.
    names_one_session = seat_name != bundle.identity.seat_name("claude")
    setup = Setup(("--name", seat_name) if names_one_session and not seat.arguments.has(*NAMING_FLAGS) else ())
    if seat.arguments.has("--settings"):
        return setup
    identity = bundle.identity
    settings = role_settings(identity)
    # The flag outranks every file, and the role's theme is a dark one.
    if _chosen_theme(seat) != "dark":
        del settings["theme"]
    elif seat.staged and seat.home:
        accents = dict.fromkeys(("claude", "promptBorder"), identity.color)
        theme = json.dumps({"name": identity.display_name, "base": "dark", "overrides": accents})
        setup += Setup(entries=(File(f".claude/themes/aos-{identity.role}.json", theme),))
    if excluded := ancestor_excludes(seat):
        settings["claudeMdExcludes"] = excluded
    is_plain = settings == role_settings(identity)
    path = bundle.directory / ROLE_SETTINGS if is_plain else seat.store("notes", ".json", json.dumps(settings))
    return setup + Setup(("--settings", str(path)))


def _chosen_theme(seat: Seat) -> object:
    world = seat.world
    with contextlib.suppress(BadInput, OSError):
        for directory in dict.fromkeys((seat_directory(seat), config_directory(world))):
            if theme := config.read_settings(world, directory).get("theme"):
                return theme
        return config.read_state(world).get("theme", "dark")
    return None
