"""The table of verbs: under each heading of the help, a verb's module in `supervisor.cli` and its first sentence.

It is here because a launch must tell a verb from a role without loading the command line's code.
"""

VERBS = {
    "Set up": {
        "init": ("verbs.init", "Set up this machine: find the harnesses and import their MCP servers."),
        "join": ("verbs.join", "Join a team: sign in, pull its policy, roles and servers, and set up this machine."),
        "web": ("verbs.join", "Open your team's web app, signed in."),
        "doctor": ("verbs.doctor", "Check this machine."),
        "role": ("verbs.role", "List, show and create roles."),
        "mcp": ("mcp_verbs.listing", "List or edit the MCP servers that roles get."),
        "completion": ("verbs.launch", "Print the tab-completion script for both commands."),
    },
    "Launch and watch": {
        "launch": ("verbs.launch", "Start HARNESS (claude, codex, goose, opencode, gemini, pi or shell) in ROLE."),
        "whoami": ("verbs.instant", "Say which seat this is, from inside it."),
        "why": (
            "verbs.why",
            "Say what a seat could do with a path, host or variable, and why.",
        ),
        "allow": ("verbs.allow", "Open a path, host, port or credential for a running seat, or answer its requests."),
        "ask": ("verbs.allow", "Ask the user for a grant, from inside a seat."),
        "ps": ("verbs.ps", "List seats with their state and cost: running ones, past ones, or on a live board."),
        "audit": (
            "verbs.audit",
            "List launches, refusals, exits, dispatches, grants and denials, oldest first.",
        ),
    },
    "Review and undo": {
        "changes": ("verbs.changes", "Show what a seat did to its workspace: files, commits and what can run later."),
        "undo": ("verbs.undo", "Put a workspace back as it was when a seat was launched, or at a later checkpoint."),
    },
    "Configure a repository": {
        "config": ("config_verbs", "Read and change the governed config."),
        "settings": (
            "verbs.settings",
            "Be interviewed about the config by your own harness, then approve each change as a diff.",
        ),
        "trust": ("verbs.trust", "Review and approve what this checkout asks for: wider reach, or commands to run."),
        "serve": ("verbs.serve", "Run the web app and API for org, user and workspace config."),
    },
    "Hand work to a child": {
        "agent": ("verbs.agent", "Choose the agent that `dispatch` starts in this repository."),
        "dispatch": ("verbs.dispatch", "Give a task to a child: an agent in its own worktree."),
        "wait": ("verbs.children", "Wait for children to end, and print their reports."),
        "logs": ("verbs.children", "Print a child's output."),
        "attach": ("verbs.children", "Show a running child on this terminal, and type to it."),
        "send": ("verbs.children", "Give a running or finished child a further message in the same conversation."),
        "stop": ("verbs.children", "End children or other seats, and keep their work."),
        "land": ("verbs.land", "Test a child's work merged into its base, and only then move that branch."),
        "worktree": ("verbs.worktree", "Make, list and remove git worktrees that come up working."),
    },
    "Bundles and the host": {
        "compose": (
            "verbs.compose",
            "Converge the host, or compose a request; then run a command, if one follows `--`.",
        ),
        "cascade": ("verbs.compose", "Compose the host's global instructions and link them."),
        "shim": ("verbs.shim", "Print a wrapper that stands in for the program NAME."),
        "bundle": ("verbs.bundle", "Build a role's bundle without launching it, or pack one."),
        "describe": ("verbs.bundle", "Show what went into a bundle, what was left out, and why."),
        "diff": ("verbs.bundle", "Compare the decisions and digests of two bundles."),
        "verify": ("verbs.bundle", "Check every file of a bundle against its digest."),
        "project": ("verbs.project", "Verify a bundle and place its files where a harness loads them."),
        "unproject": ("verbs.project", "Remove a role's projected files from a repository."),
        "gc": ("verbs.gc", "Remove outdated plans, unused bundles, and the homes of workspaces that are gone."),
    },
    "Other commands": {
        "catalog": ("verbs.catalog", "List the roster for terminals and other tools."),
        "overlay": ("verbs.catalog", "Print a seat's name and colours, for a terminal to brand its window with."),
        "statusline": ("verbs.instant", "Print this seat's name for a status bar."),
        "version": ("verbs.instant", "Print the version."),
    },
}

VERB_NAMES = [name for section in VERBS.values() for name in section]
