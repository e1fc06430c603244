"""The rules of a dispatch: `agents` is the table of agents, and `worktrees` names and fills a child's worktree."""
