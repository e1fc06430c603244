"""A child's private git directory, which keeps it to its own branch. The real one is read-only to the child.

    worktrees/NAME/agent-compose-child/git/         the child's refs, objects, index, config and hooks
    worktrees/NAME/agent-compose-child/notes.json   what both sides held when they were last in step
    secrets/git/child-DIGEST/                       in our state: a repository in which git reads the child's objects

    places      these paths
    contents    reading and writing the private directory, through no link
    transfer    copying the child's objects into the real repository
    carrying    keeping both sides in step: the child's branch and index go out, and every other ref comes in
    opening     what a launch does first, and what is done when the child has ended
    watch       the process that carries while the child runs

bubblewrap mounts the private directory in the real one's place. Elsewhere the worktree's `.git` names it while the
child runs. git is never run in it from outside, since the child writes its config.
"""
