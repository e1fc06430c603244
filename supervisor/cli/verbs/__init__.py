"""Each module here is the verb of its name and defines `command`. It is imported only when it runs.

A verb parses, calls into the subpackage that does the job, and prints. `click.pass_obj` gives it the `World`.
Its help begins with its line in `SUMMARIES`, and goes on with its docstring.
"""

SUMMARIES = {
    "Set up": {
        "init": "Set up this machine: find the harnesses and import their MCP servers.",
        "doctor": "Check this machine.",
        "role": "List, show and create roles.",
        "mcp": "List or edit the MCP servers that roles get.",
        "completion": "Print the tab-completion script for both commands.",
    },
    "Launch and watch": {
        "launch": "Start HARNESS (claude, codex, goose, opencode or shell) in ROLE.",
        "whoami": "Say which seat this is, from inside it.",
        "why": "Say what a seat launched here could do with a path, host or variable, and why.",
        "ps": "List the running seats, each beneath the seat that started it.",
        "audit": "List launches, refusals, exits, dispatches and network denials, oldest first.",
    },
    "Configure a repository": {
        "config": "Read and change the governed config.",
        "settings": "Be interviewed about the config by your own harness, then approve each change as a diff.",
        "trust": "Review and approve what this checkout asks for: wider reach, or commands to run.",
        "serve": "Run the web app and API for org, user and workspace config.",
    },
    "Hand work to a child": {
        "agent": "Choose the agent that `dispatch` starts in this repository.",
        "dispatch": "Give a task to the repository's agent, in its own worktree and tmux window.",
        "worktree": "Make, list and remove git worktrees that come up working.",
    },
    "Bundles and the host": {
        "compose": "Converge the host, or compose a request; then run a command, if one follows `--`.",
        "cascade": "Compose the host's global instructions and link them.",
        "shim": "Print a wrapper that stands in for the program NAME.",
        "bundle": "Build a role's bundle without launching it, or pack one.",
        "describe": "Show what went into a bundle, what was left out, and why.",
        "diff": "Compare the decisions and digests of two bundles.",
        "verify": "Check every file of a bundle against its digest.",
        "project": "Verify a bundle and place its files where a harness loads them.",
        "unproject": "Remove a role's projected files from a repository.",
        "gc": "Remove outdated plans, unused bundles, and the homes of workspaces that are gone.",
    },
    "Other commands": {
        "catalog": "List the roster for terminals and other tools.",
        "overlay": "Print a seat's name and colours, for a terminal to brand its window with.",
        "statusline": "Print this seat's name for a status bar.",
        "version": "Print the version.",
    },
}
