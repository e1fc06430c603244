"""Each module here is the `mcp` subcommand of its name and defines `command`. `_target` is what they share."""

SUMMARIES = {
    "Commands": {
        "add": "Add a server.",
        "import": "Copy a server from a harness's own configuration.",
        "list": "The same as `mcp` alone.",
        "remove": "Remove servers from the inventory.",
        "tag": "Give a server to roles.",
    },
}
