"""The repository and its linked worktrees, read from git's own files so that deciding runs no program."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

from policies.errors import BadInput
from policies.formats.documents import Model
from policies.formats.git_layout import git_directories_of, git_pointer
from policies.world import World
from supervisor.config.checkout import checkout_of
from supervisor.storage.atomic import replace_entry

_RECORD = "agent-compose.json"


class Repository(NamedTuple):
    root: Path
    """The caller's checkout, whose HEAD a new branch starts from."""
    main: Path
    """The main checkout or bare repository. Worktrees are made beside it."""
    source: Path
    """The checkout whose untracked files are copied and linked."""
    common: Path
    """The git directory that all worktrees share."""

    title: str
    """Its name, as `{repo}` in a pattern."""

    @property
    def lock_directory(self) -> Path:
        """The directory that our commands lock in turn. It cannot be `common`, which every running seat has locked."""
        return self.common / "objects"


class WorktreeRecord(Model):
    """What we did to a worktree. It is in the worktree's own git directory, and goes when git removes that."""

    name: str
    branch: str
    made_branch: bool = False
    base: str
    """The ref that the branch started from, or failing that the commit."""
    seeded: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """A fingerprint of each file and link that we put there."""
    ran: tuple[str, ...] = ()
    """The set-up commands that have succeeded."""
    setup: Literal["pending", "failed", "done"] = "pending"


class Worktree(NamedTuple):
    path: Path
    gitdir: Path

    def record(self, world: World) -> WorktreeRecord | None:
        """Read its record. None for a worktree that somebody else made."""
        data = world.read(self.gitdir / _RECORD)
        try:
            # `json` alone reads back file names that are not UTF-8.
            return None if data is None else WorktreeRecord.model_validate(json.loads(data))
        except (ValueError, RecursionError):
            raise BadInput(f"{self.gitdir / _RECORD} is damaged; remove that worktree with git itself") from None

    def is_intact(self, world: World, repository: Repository) -> bool:
        """Whether it still belongs to the repository. A child could point it at a config of its own for git to obey."""
        own, shared = git_pointer(world, self.path / ".git"), git_pointer(world, self.gitdir / "commondir")
        return (own, shared) == (self.gitdir, repository.common)

    def save_record(self, record: WorktreeRecord) -> None:
        replace_entry(self.gitdir / _RECORD, json.dumps(record.model_dump(), indent=2).encode(), None)


def repository_of(world: World) -> Repository:
    checkout = checkout_of(world)
    if checkout.root is None:
        raise BadInput(f"{world.cwd} is not in a git checkout; change to one")
    root, main = checkout.root, checkout.main or checkout.root
    _, common = git_directories_of(world, root)
    # As with `.bare`: a directory holds the repository and its worktrees, and its own `.git` only points to the first.
    is_held = common.name != ".git" and git_pointer(world, common.parent / ".git") == common
    if is_held and world.kind(common / "index") == "absent":
        source = _default_worktree(world, common) if root == common.parent else root
        return Repository(root, common, source or root, common, common.parent.name)
    title = main.name.removesuffix(".git") or "repository"
    return Repository(root, main, root if main == common else main, common, title)


def _default_worktree(world: World, common: Path) -> Path | None:
    """The one that has a bare repository's default branch checked out."""
    head = world.read(common / "HEAD")
    return next(
        (path for path, each in _linked(world, common).items() if world.read(each.gitdir / "HEAD") == head), None
    )


def linked_worktrees(world: World, repository: Repository) -> dict[Path, Worktree]:
    return _linked(world, repository.common)


def _linked(world: World, common: Path) -> dict[Path, Worktree]:
    folder = common / "worktrees"
    pointers = {folder / name: git_pointer(world, folder / name / "gitdir") for name in world.entries(folder)}
    return {pointer.parent: Worktree(pointer.parent, gitdir) for gitdir, pointer in pointers.items() if pointer}
