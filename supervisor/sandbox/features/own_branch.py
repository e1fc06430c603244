"""Keeping a dispatched child to its own branch: the real git directory is read-only, and it has a private one."""

from collections.abc import Iterator
from pathlib import Path

from policies.errors import BadInput
from policies.sandbox.reach import Rule
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.git_rules import git_directories, other_tools_entries
from supervisor.sandbox.private_git.places import GitPlaces

_REASON = "a child changes only its own branch, through a git directory of its own"
_PINNED = "git runs what it names"


class OwnBranch(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        if not (branch := builder.terms.branch):
            return
        own, common = git_directories(builder.world, builder.real, builder.workspace) or (None, None)
        if not (own and common) or own == common:
            raise BadInput(f"{builder.workspace} is no longer a worktree of its repository; dispatch under a new name")
        # No grant opens a part of it.
        for path, rule in list(builder.rules.items()):
            if rule.access == "write" and path.is_relative_to(common):
                del builder.rules[path]
        builder.rules[common] = Rule(common, "read", _REASON, "dispatch --bare", explicit=True)
        if builder.terms.read_only:
            return
        places = GitPlaces(str(builder.workspace), str(own))
        private, private_own = Path(places.private), Path(places.private_own)
        builder.rules[private] = Rule(private, "write", "this child's private git directory")
        builder.rules[own / "modules"] = Rule(own / "modules", "write", "the git directories of its submodules")
        # Where nothing can be mounted, the user's git reads these when it is run in the worktree.
        pins = [private / name for name in ("config", "hooks", "commondir")]
        pins += [private_own / name for name in ("config.worktree", "commondir", "gitdir")]
        builder.rules |= {path: Rule(path, "pinned", _PINNED) for path in pins}
        shown = other_tools_entries(builder.world, common)
        builder.private_git = {"branch": branch, "own": str(own), "shown": shown}

    def summary(self, confinement: Confinement) -> str | None:
        return "own branch only" if confinement.reach.private_git else None

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        if private := confinement.reach.private_git:
            yield (
                f"Commit your work on the branch `{private['branch']}`, which is checked out. Only that branch reaches "
                "the user's repository. Your changes to other branches, tags, hooks and git settings stay yours."
            )
