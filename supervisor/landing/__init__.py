"""Landing a child's work on its base.

    candidates  which worktrees the names mean, and what each holds and cost
    trial       the merge, in a scratch worktree
    gate        the project's commands, run on that merge in a sandbox
    base        moving the base branch, and its checkout
    guard       git with nothing switched on that could run a child's files

A child's commits are untrusted. Outside a sandbox only `git` itself reads them, and always through `guard`.
"""
