"""Each module here is the `config` subcommand of its name and defines `command`. `_scope` is what they share."""
