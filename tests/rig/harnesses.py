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

# The cases that run only with `--every-case`, by words in their ids. These programs are slow to start, and the cases
# would add minutes to try code that the other harnesses' cases share.
SELDOM = {
    "gemini": (
        *("outside git", "landlock", "converged_home", "parents_servers", "an_allow_list", "pass_both_ways"),
        *("the_harnesss_login", "own_litter", "a_tried_server", "[bare-", "from a seat", "read_only_workspace"),
    ),
    "pi": (
        *("outside git", "landlock", "parents_servers", "an_allow_list", "the_harnesss_login", "a_tried_server"),
        *("[bare-", "from a seat", "read_only_workspace", "ordinary_use"),
    ),
}


def is_seldom(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(word in item.name for name in SELDOM if name in values for word in SELDOM[name])


def driver(name):
    return import_module(f"tests.rig.{name}")
