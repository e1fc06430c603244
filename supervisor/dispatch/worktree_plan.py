"""A worktree's place, branch and contents. Nothing here writes or runs anything."""

import re
from pathlib import Path
from typing import NamedTuple

from policies.dispatch.worktrees import SCRATCH, branch_name, check_branch, directory_name, link_path, slug_of
from policies.errors import BadInput
from policies.world import World
from supervisor.config.files import resolved_config
from supervisor.config.trust import is_trusted
from supervisor.dispatch.repository import Repository, linked_worktrees, repository_of

# The name and branch of the worktree in which `land` tests. All trials share it, so that caches by path stay warm.


class Naming(NamedTuple):
    """What the caller may say of a worktree besides its name."""

    kind: str = "feature"
    branch: str | None = None
    base: str | None = None
    no_setup: bool = False


class WorktreePlan(NamedTuple):
    name: str
    repository: Repository
    path: Path
    gitdir: Path
    """Where git will keep the worktree's own HEAD and index."""
    branch: str
    base: str
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    links: tuple[str, ...]
    setup: tuple[tuple[str, str], ...] | None
    """Each command and its description, already found to be trusted. None puts set-up off."""
    auto_cleanup: bool


def plan_worktree(
    world: World, name: str, naming: Naming, seats_workspace: Path | None = None, *, is_scratch: bool = False
) -> WorktreePlan:
    slug, repository = slug_of(name), repository_of(world)
    if slug == SCRATCH and not is_scratch:
        raise BadInput(f"land makes and deletes a worktree called {SCRATCH}; choose another name")
    resolution = resolved_config(world)
    # With neither section, the schema need not be built.
    config = resolution.config if resolution.data.keys() & {"worktrees", "vcs"} else None
    rules, branch_rules = (config.worktrees, config.vcs.branch) if config else (None, None)
    title = repository.title
    path = repository.main.parent / directory_name(rules.name_pattern if rules else None, title, slug, naming.kind)
    # A seat chooses both name and pattern, and could otherwise ask for ~/bin.
    if seats_workspace:
        prefix = f"{seats_workspace.name}-"
        path = seats_workspace.with_name(path.name if path.name.startswith(prefix) else prefix + slug)

    existing = linked_worktrees(world, repository).get(path)
    record = existing and existing.record(world)
    if existing is None and (world.links(path.parent, (path.name,))[0] or world.entries(path)):
        raise BadInput(f"{path} is in the way; move it, or choose another name")
    if existing and not record:
        raise BadInput(f"{path} is a worktree that was not made by agent-compose; choose another name")
    if record and world.kind(path / ".git") == "absent":
        raise BadInput(f"{path} is gone but git still lists it; clear it with: agent-compose worktree remove {slug}")
    if record and (record.name != name or naming.branch not in (None, record.branch)):
        raise BadInput(f"{path} belongs to {record.name!r} on the branch {record.branch}; choose another name")
    branch = record.branch if record else naming.branch or branch_name(branch_rules, title, slug, naming.kind)
    check_branch(branch_rules, branch)

    setup = tuple((step.run, step.description or step.run) for step in rules.setup) if rules else ()
    if setup and not naming.no_setup and not is_trusted(world, "worktrees.setup", [run for run, _ in setup]):
        otherwise = " outside this seat" if seats_workspace else ", or pass --no-setup"
        raise BadInput(f"worktrees.setup is not trusted; review it with `agent-compose trust`{otherwise}")
    return WorktreePlan(
        name=name,
        repository=repository,
        path=path,
        gitdir=existing.gitdir if existing else _future_gitdir(world, repository, path),
        branch=branch,
        base=naming.base or "HEAD",
        include=rules.seed.include if rules else (),
        exclude=rules.seed.exclude if rules else (),
        links=tuple(map(link_path, rules.link)) if rules else (),
        setup=None if setup and naming.no_setup else setup,
        auto_cleanup=bool(rules and rules.cleanup == "auto"),
    )


def _future_gitdir(world: World, repository: Repository, path: Path) -> Path:
    """Predict the git directory: git makes the worktree's name fit for a ref, and numbers it if that is taken."""
    name = re.sub(r"[\x00-\x20\x7f~^:?*\[\\]|(?<=@)\{|^\.", "-", re.sub(r"\.\.+", ".", path.name))
    name = re.sub(r"(\.lock)+$", "", name)
    taken = world.entries(repository.common / "worktrees")
    candidates = (f"{name}{number or ''}" for number in range(len(taken) + 1))
    return repository.common / "worktrees" / next(each for each in candidates if each not in taken)
