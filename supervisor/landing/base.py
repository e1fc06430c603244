"""The branch on which work lands, and the checkout that may have it."""

import signal
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from policies.errors import BadInput, Failure
from supervisor.dispatch.claims import is_claimed
from supervisor.dispatch.git import git, shared_git, status
from supervisor.dispatch.repository import Repository, linked_worktrees
from supervisor.storage.recorder import Recorder

HEADS = "refs/heads/"
_NAMED = 3


class Base(NamedTuple):
    branch: str
    commit: str
    checkout: Path | None


def commit_of(world: Recorder, repository: Repository, branch: str) -> str | None:
    return shared_git(world, repository, "rev-parse", "--verify", "--quiet", f"{HEADS}{branch}^0", may_say_no=True)


def base_now(world: Recorder, repository: Repository, branch: str) -> Base:
    listing = shared_git(
        world, repository, "for-each-ref", "--format=%(refname)%00%(objectname)%00%(worktreepath)%00", HEADS
    )
    for entry in f"{listing}\n".split("\0\n")[:-1]:
        ref, commit, checkout = entry.split("\0")
        if ref == HEADS + branch:
            # A bare repository has a HEAD too.
            return Base(branch, commit, Path(checkout) if checkout and Path(checkout, ".git").exists() else None)
    raise BadInput(f"there is no branch {branch} to land on; name one with --into BRANCH")


def require_free(world: Recorder, repository: Repository, base: Base, changed: Collection[str] = ()) -> None:
    """Fail if the branch is in use, or if uncommitted work in its checkout is among the `changed` paths."""
    for gitdir in (repository.common, *(each.gitdir for each in linked_worktrees(world, repository).values())):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name"):
            if (world.read(gitdir / name) or b"").decode(errors="replace").strip() == HEADS + base.branch:
                raise Failure(f"{base.branch} is being rebased; finish or abort that, and land again")
    if not base.checkout:
        return
    if base.checkout != repository.main and is_claimed(base.checkout):
        raise Failure(f"a child is at work on {base.branch} in {base.checkout}; wait for it, and land again")
    if changed and (edited := sorted({path for _, path in status(world, base.checkout)} & set(changed))):
        raise Failure(
            f"nothing was changed, as {base.checkout} has uncommitted work in files that would land "
            f"({some(edited)}); commit or stash it, and land again"
        )


def advance(world: Recorder, repository: Repository, base: Base, commit: str, reason: str) -> None:
    """Move the branch from `base.commit` to a descendant of it. Git refuses rather than overwrite a file."""
    require_free(world, repository, base)
    if base.checkout is None:
        shared_git(world, repository, "update-ref", "-m", reason, HEADS + base.branch, commit, base.commit)
        return
    # By default git takes an ignored file, such as your .env, to be worthless.
    merge = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-squash", "--no-verify-signatures", commit)
    # Git inherits the mask, so that Ctrl-C or a closed terminal does not leave the checkout half updated.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        git(Recorder({**world.env, "GIT_REFLOG_ACTION": reason}, world.cwd), base.checkout, *merge)
    except Failure as error:
        raise Failure(f"{base.branch} was not moved: {error}") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def some(paths: list[str]) -> str:
    return ", ".join(paths[:_NAMED]) + (f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else "")
