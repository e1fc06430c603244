"""The hooks and config that a repository's seats have in place of the real ones, and how the two are kept in step.

    secrets/git/NAME/seats/             mounted on the git directory's `hooks`, for all its seats at once
    secrets/git/NAME/seats/.settings/   the configs, less logins; a relative link is mounted on each real one
    secrets/git/NAME/logins/            what the configs lack, for seats that are granted `git-credentials`
    secrets/git/NAME/merged             what both sides held at the last merge

A merge gives seats each change of the user's, and gives the user each harmless change of a seat's. Whatever else
differs waits for `acompose trust`. git is never run on what a seat wrote. The idle keeper loads this package.
"""
