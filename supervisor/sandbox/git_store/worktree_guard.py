"""The hook that makes `git worktree add` fail in a seat's private home, where the user would never get the worktree.

The home has to stay writable for other tools, so no mount can refuse it. git undoes a new worktree if this hook fails.
"""

NAME = "reference-transaction"
HOOK = (
    0o755,
    b"""#!/bin/sh
# agent-compose puts this among a seat's hooks. git keeps a worktree locked while it makes it.
[ "$1" = prepared ] && [ -n "$GIT_WORK_TREE" ] && [ -f "$GIT_DIR/locked" ] && [ -d /run/agent-compose ] || exit 0
[ "$(findmnt --noheadings --first-only --output TARGET --target "$GIT_WORK_TREE")" = "$(cd && pwd -P)" ] || exit 0
cat >&2 <<END
agent-compose: a worktree there would be only in this seat's private home, and the user would not get it.
Make it inside the workspace, or under /tmp if it is only for now. A branch that this command made is still there.
END
exit 1
""",
)
