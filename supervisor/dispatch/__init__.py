"""Child agents, their worktrees and their tmux windows. `children` runs these parts in order:

    recipe            decides with `admission`, `worktree_plan` and `child_plan`, and runs nothing of a checkout's
    preparation       git, seeding and set-up
    runner_start      starts the runner, and has `tmux` open a `window` on it
    runner            a process for each child: its place in `child_queue`, each `turn` and its output

`control` acts on a child through its `child_files`, and `resumption` starts a finished one again.

Only `preparation`, `removal` and the child's own command run anything that a checkout controls. A sandboxed seat asks
its keeper, which runs the first two in a sandbox. Every part takes the environment from the `World`.
"""
