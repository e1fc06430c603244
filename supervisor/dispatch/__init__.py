"""Child agents, their worktrees and their tmux windows. `children` runs four parts in order:

    admission, worktree_plan, child_plan    decide, and run nothing of a checkout's
    preparation                             git, seeding and set-up
    tmux                                    the launch file and the window
    window                                  runs in the window and starts the child

Only `preparation`, `removal` and the child's own command run anything that a checkout controls. A sandboxed seat asks
its keeper, which runs the first two in a sandbox. Every part takes the environment from the `World`.
"""
