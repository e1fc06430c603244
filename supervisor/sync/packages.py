"""Fetching the org's packages, each at its pinned commit, and checking that every role of theirs can be composed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from policies.config.team import TeamPackage
from policies.errors import BadInput, BadValue, cause_of
from policies.roles.composition import Composition
from policies.roles.roster import Roster
from policies.world import World
from supervisor.roles.roster import team_roster
from supervisor.roles.skill_selection import select_skills
from supervisor.roles.team_packages import is_person_package, is_provider, team_sources
from supervisor.storage.atomic import STAGE_PREFIX, make_private_directory

_GIT_SECONDS = 120
# Git gives these to hooks and aliases. They would send every command to the caller's checkout.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def place_of(package: TeamPackage) -> str:
    return str(Path(package.commit, package.path))


def fetched(world: World, packages: Sequence[TeamPackage], folder: Path) -> Roster:
    """Fetch what `folder` lacks, and return the roster that the packages make with the embedded one."""
    roots = [folder / place_of(package) for package in packages]
    for number, (package, root) in enumerate(zip(packages, roots, strict=True)):
        try:
            if not (top := folder / package.commit).is_dir():
                _fetch(package, top)
            if not (root.is_dir() and root.resolve().is_relative_to(top.resolve())):
                raise BadInput(f"it has no directory {package.path!r}; correct the path")
            if not (is_person_package(world, root) or is_provider(world, root)):
                raise BadInput("it has neither person.yaml nor .agents/skills; give the path of the package")
        except (BadInput, OSError) as error:
            problem = f"{package.url} at {package.commit[:12]}: {cause_of(error)}"
            raise BadValue(f"team.packages: {problem}", f"team.packages.{number}", problem) from None
    try:
        roster = team_roster(world, roots)
        for role in roster.roles.values() if roots else ():
            sources = team_sources(world, roots, roster, role.slug, [])
            select_skills(world, roster, role, Composition(role.slug, sources=tuple(sources)))
    except BadInput as error:
        problem = str(error)
        for package in packages:
            problem = problem.replace(str(folder / package.commit), package.url)
        raise BadValue(f"team.packages: {problem}", "team.packages", problem) from None
    return roster


def remove_others(folder: Path, kept: Iterable[str]) -> None:
    """Remove the commits that none of these places lies in."""
    commits = {Path(place).parts[0] for place in kept}
    for path in folder.glob("[0-9a-f]*"):
        if path.name not in commits:
            with tempfile.TemporaryDirectory(prefix=STAGE_PREFIX, dir=folder) as trash:
                path.rename(Path(trash, path.name))  # so that no half of one is ever taken for the whole


def _fetch(package: TeamPackage, target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=STAGE_PREFIX, dir=make_private_directory(target.parent)) as name:
        stage, object_format = Path(name), ["--object-format=sha256"] * (len(package.commit) == 64)
        _git(stage, "init", "--quiet", "--bare", "--template=", *object_format)
        try:
            _git(stage, "fetch", "--quiet", "--depth=1", "--", package.url, package.commit, as_user=True)
        except BadInput:  # some servers give out only what a ref names
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            _git(stage, "fetch", "--quiet", "--", package.url, *refs, as_user=True)
        (tree := stage / "tree").mkdir()
        try:
            _git(stage, "--work-tree=tree", "read-tree", f"{package.commit}^{{commit}}")
        except BadInput:
            raise BadInput("the repository has no such commit; push it, or pin another") from None
        _git(stage, "--work-tree=tree", "checkout-index", "--all")
        try:
            tree.rename(target)
        except OSError:
            if not target.is_dir():  # else another process has just fetched it
                raise


def _git(stage: Path, *args: str, as_user: bool = False) -> None:
    """Only a fetch gets the user's settings, for their logins. Their filters would change the files."""
    if not shutil.which("git"):
        raise BadInput("git is not installed; install it")
    env = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    env |= {"GIT_DIR": str(stage / "git"), "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    if not as_user:
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "maintenance.auto=false", "-c", "gc.auto=0", *args]
    try:
        done = subprocess.run(
            command, cwd=stage, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git gave no answer in {_GIT_SECONDS} seconds; check the address") from None
    if done.returncode:
        said = next(iter(done.stderr.decode(errors="replace").strip().splitlines()), "").removeprefix("fatal: ")
        raise BadInput(f"{said[:300]}; check the address, and that git can read it without asking")
