"""Checkpoints of a workspace: taking them, comparing them and restoring from them.

    store, history      the files under `checkpoints/` in our state
    selection, scan     what a checkpoint holds, and reading it from the workspace
    taking              one checkpoint, for the launch, the keeper and `undo` alike
    trees, review       what differs between two checkpoints, and whether the seat did it
    git_view, refs      what a repository's files mean, asked of git with none of the checkout's settings
    restoration         the writes of `undo`
    retention           what is kept for how long

A git directory is saved as the plain files that it is. So taking a checkpoint runs no program, keeps exact bytes, and
needs to know nothing of ref formats, hash functions or filters. A launch loads the first three rows, which import
built-in modules only unless a new directory has to be judged by the ignore rules.
"""
