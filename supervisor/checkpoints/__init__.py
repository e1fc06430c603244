"""Checkpoints of a workspace: taking them, comparing them and restoring from them.

    store, history                    the files under `checkpoints/` in our state
    selection, allowance              what a checkpoint leaves out
    scan, stamps, directory, reading  reading a workspace, from the whole down to one file
    taking                            one checkpoint, for the launch, the keeper and `undo` alike
    overlap                           the seats that worked in one workspace at the same time
    periodic, ending, notices         the keeper's checkpoints, and the line for the next card
    trees, timeline                   what differs between two checkpoints, and when it changed
    git_view, repository_review       what a git directory's files mean, asked of git with none of its settings
    git_commands                      which hooks and settings in a checkpoint git would run
    review, summary, patch            what `changes` shows and `undo` takes back
    restoration                       the writes of `undo`
    retention                         what is kept for how long

A git directory is saved as the plain files that it is. So taking a checkpoint runs no program, keeps exact bytes, and
needs to know nothing of ref formats, hash functions or filters. A launch loads the first four rows, which import
built-in modules only until something new has to be judged by the index or the ignore rules.
"""
