"""The driver of each harness in the registry: the module of this package that has the harness's name."""

from importlib import import_module

from harness_adapters import all_declarations

AGENTS = [each.name for each in all_declarations() if each.uses_mcp]

# What every driver defines.
CONTRACT = {
    "DIRECTORY": "the user's configuration directory, relative to the home",
    "USERS_RULES": "the user's global instructions, relative to that directory",
    "SKILL_FOLDERS": "the folders in the home whose skills the bare harness loads",
    "UNATTENDED": "arguments with which it runs a command without asking",
    "UNCONFINED": "the same, with any sandbox of its own off",
    "OUTSIDE_GIT": "arguments that it needs to run outside a repository",
    "TUI_READY": "a pattern that its interface prints when it is ready",
    "configure": "point the bare harness at the mock model, with its first-run dialogs answered",
    "log_in": "make it use this token from its own store of logins, and return that file",
    "plant_servers": "define servers wherever it finds any, one of them `allowed` with RIG_PLANTED set; return all",
    "headless": "the arguments that run one prompt",
    "resume": "the arguments that run one prompt in the latest conversation",
    "shell_call": "the model's tool call that runs a command",
}


def driver(name):
    return import_module(f"tests.rig.{name}")
