"""Where the parts of a child's private git directory are."""

import os

from policies.formats.git_files import PRIVATE_FOLDER

PROMPT = "prompt.md"
STOP = b"q"
"""What a keeper writes to `watch` when it will do the rest itself."""
BORROWED = "shared"
"""Under bubblewrap, the directory in the private one that shows the real objects."""


class GitPlaces:
    def __init__(self, worktree: str, own: str) -> None:
        """`own` is the worktree's real git directory."""
        self.worktree = worktree
        self.own = own
        self.name = os.path.basename(own)
        self.common = os.path.dirname(os.path.dirname(own))
        self.folder = f"{own}/{PRIVATE_FOLDER}"
        self.notes = f"{self.folder}/notes.json"
        self.private = f"{self.folder}/git"
        self.private_own = f"{self.private}/worktrees/{self.name}"
        self.kept_refs = f"refs/children/{self.name}/"
        """The start of the real refs that hold what the child committed elsewhere than on its branch."""
