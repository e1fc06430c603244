"""Child agents, their worktrees and their tmux windows. `children` runs four parts in order:

    admission, plan    decide; run no program          preparation   git, seeding and set-up
    tmux               launch file and window          window        runs in the window and starts the child

Only `preparation` and the child's own command run anything that a checkout controls.
Every part takes the environment from the `World`.
"""
