"""The table of agents, and the rules for a child's worktree."""
