"""The checkouts outside the workspace that a seat may read: its repository's, and those that its role is given."""

from collections.abc import Iterator
from pathlib import Path

from policies.formats.git_layout import git_pointer, main_checkout
from policies.roles.role_graph import POLICY_PATH
from policies.sandbox.reach import Rule
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.features.hides import hide_in
from supervisor.sandbox.git_rules import git_directories


class Neighbours(Feature):
    def apply(self, builder: ReachBuilder) -> None:
        main = main_checkout(builder.world, builder.workspace)
        if main:
            builder.show(main, "the repository's main checkout")
            hide_in(builder, main)
        tops = [top for top in (builder.workspace, main) if top]
        for worktree in _other_worktrees(builder):
            # A seat can make any directory that it was once granted look like a worktree. So only those that are
            # named as children's are shown. Of the rest git needs the one file, or it takes them for deleted.
            is_childs = any(_is_named_after(worktree, top) for top in tops)
            builder.show(worktree if is_childs else worktree / ".git", "another worktree of this repository")
            if is_childs and not worktree.is_relative_to(builder.workspace):
                hide_in(builder, worktree)

        for path in builder.contents.given_repositories:
            builder.show(path, "your host config or a roles.kdl gives it to this role")
        for path in builder.contents.operating_repositories:
            if builder.rule_around(builder.real.of(path)).access == "write":
                builder.pin(_pin_for(builder, path / POLICY_PATH))

    def for_the_model(self, confinement: Confinement) -> Iterator[str]:
        yield (
            "A dependency that the project names by a path outside the workspace (`file:`, `go.work`, `replace`, "
            "`path =`, an editable install, a link) is absent unless it was granted. Do not vendor, stub or remove it: "
            "`acompose why PATH` tells whether it is, and the user's `acompose doctor` prints the grant for each."
        )
        if not confinement.backend.mounts and not confinement.terms.read_only:
            yield "You cannot read the worktree of a child that you dispatch. Read its branch with git."


def _is_named_after(worktree: Path, top: Path) -> bool:
    return worktree.parent == top.parent and worktree.name.startswith(f"{top.name.removesuffix('.git')}-")


def _pin_for(builder: ReachBuilder, graph: Path) -> Rule:
    reason = "it decides which repositories seats can read"
    if builder.kind(graph.parent) == "directory":
        return Rule(graph, "pinned", reason, absent=b"")
    return Rule(graph.parent, "pinned", reason, absent="directory")


def _other_worktrees(builder: ReachBuilder) -> Iterator[Path]:
    """Those that git lists and that point back."""
    world = builder.world
    found = git_directories(world, builder.real, builder.workspace)
    if not found or builder.kind(listed := found[1] / "worktrees") != "directory":
        return
    for name in world.entries(listed):
        dot_git = git_pointer(world, listed / name / "gitdir")
        is_there = dot_git and dot_git.name == ".git" and builder.kind(dot_git) == "file"
        if dot_git and is_there and git_pointer(world, dot_git) == listed / name:
            yield dot_git.parent
