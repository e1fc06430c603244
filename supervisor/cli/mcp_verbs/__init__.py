"""Each module here is the `mcp` subcommand of its name and defines `command`. `_target` is what they share."""
