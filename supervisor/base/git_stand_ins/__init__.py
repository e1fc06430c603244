"""What a seat's git runs, inside the sandbox, in place of ssh, its HTTP helper, its signer and parts of git-lfs.

Each hands its streams to the keeper, or runs the real program for what the keeper does not do. None of them decides
what is allowed. git waits for them, so they start with built-in modules only.
"""
