"""`config`, and its subcommands, each with its module here and the first sentence of its help."""

import click

from supervisor.cli.lazy_group import LazyGroup

VERBS = {
    "Commands": {
        "add": ("editing", "Add an item to a language, or replace the one with its id."),
        "build": ("build", "Index skills, agents, MCP servers, commands, tools and conventions into workspace.json."),
        "doctor": ("checking", "List each scope's file, and what has no effect or is missing."),
        "edit": ("editing", "Browse, search and edit the config in a terminal panel."),
        "explain": ("reading", "Show which file decides each value at PATH, what it shadows, and any lock."),
        "get": ("reading", "Print a resolved value and its scope, or with no PATH every value."),
        "init": ("editing", "Start a config file from the project's manifests and instruction files."),
        "lint": ("checking", "Check each file and each role's reach, and compare the index with the disk."),
        "prompt": ("prompt", "Print what every seat is told of the config, or with both options all that one seat is."),
        "pull": (
            "syncing",
            "Take the org's config from the server, and merge in its changes to your user and workspace config.",
        ),
        "push": ("syncing", "Pull, then send your changes to the user and workspace config."),
        "remove": ("editing", "Remove an item from every language in one file."),
        "set": ("editing", "Set PATH to VALUE: JSON if it parses, else a string. null removes it."),
        "validate": ("validate", "Check a host config, by default ~/.agent-compose/agent-compose.yaml."),
    },
}


@click.group(cls=LazyGroup, package=__name__, table=VERBS)
def config_command() -> None:
    """\b
    Examples:
      acompose config init
      acompose config add python rule "Never use eval" --enforced
      acompose config explain vcs.branch.convention
    """
