"""Changing a running seat's grants. `keeper.holdings` has the state, and these do the work.

granter     a process with the planner's rules loaded, which decides a grant and mounts it
asks        the pipe on which a seat asks
notices     telling the user through tmux and the desktop
ports       carrying granted ports across the seat's network namespace
clipboard   reading an image from the user's clipboard
"""
