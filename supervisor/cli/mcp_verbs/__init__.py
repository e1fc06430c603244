"""The subcommands of `mcp`, each with its module here and the first sentence of its help."""

VERBS = {
    "Commands": {
        "add": ("editing", "Add a server."),
        "import": ("import", "Copy a server from a harness's own configuration."),
        "list": ("listing", "The same as `mcp` alone."),
        "remove": ("editing", "Remove servers from the inventory."),
        "tag": ("editing", "Give a server to roles."),
        "try": ("trying", "Start servers once, to see that they answer."),
    },
}
