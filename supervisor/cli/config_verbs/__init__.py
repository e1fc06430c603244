"""Each module here is the `config` subcommand of its name and defines `command`. `_scope` is what they share."""

SUMMARIES = {
    "Commands": {
        "add": "Add an item to a language, or replace the one with its id.",
        "build": "Index skills, agents, MCP servers, commands, tools and conventions into workspace.json.",
        "doctor": "List each scope's file, and what has no effect or is missing.",
        "edit": "Browse, search and edit the config in a terminal panel.",
        "explain": "Show which file decides each value at PATH, what it shadows, and any lock.",
        "get": "Print a resolved value and its scope, or with no PATH every value.",
        "init": "Start a config file from the project's manifests and instruction files.",
        "lint": "Check each file and each role's reach, and compare the index with the disk.",
        "prompt": "Print what every seat is told of the config, or with both options all that one seat is.",
        "pull": "Take the org's config from the server, and merge in its changes to your user and workspace config.",
        "push": "Pull, then send your changes to the user and workspace config.",
        "remove": "Remove an item from every language in one file.",
        "set": "Set PATH to VALUE: JSON if it parses, else a string. null removes it.",
        "validate": "Check a host config, by default ~/.agent-compose/agent-compose.yaml.",
    },
}
