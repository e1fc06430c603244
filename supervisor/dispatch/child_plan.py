"""A child's command and environment. Nothing here writes anything, or runs anything of a checkout's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from policies.dispatch.agents import Agent
from policies.world import World
from supervisor.base import environment, executable
from supervisor.base.terminal import say
from supervisor.config.agents import find_program
from supervisor.config.trust import is_trusted, mise_files
from supervisor.dispatch import calls, worktree_tasks
from supervisor.dispatch.git import environment_in
from supervisor.dispatch.worktree_plan import WorktreePlan
from supervisor.sandbox.private_git.places import PROMPT
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.dispatch.admission import Admission
    from supervisor.dispatch.calls import Call, Job

_BOURNE_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh")
# mise dies unless it can note what it has trusted, and in a sandbox your own notes are read-only.
_OWN_MISE_STATE = (
    *("/bin/sh", "-c"),
    f'[ -z "${environment.KEEPER}" ] || export MISE_STATE_DIR="$TMPDIR/mise-state"; exec "$0" "$@"',
)
_IGNORED = "MISE_IGNORED_CONFIG_PATHS"
# These describe the caller's own seat or terminal.
_OF_THE_CALLER = (
    *(environment.SEAT, executable.TRAIL, "AGENT_COMPOSE_SESSION_BUNDLE", "AGENT_COMPOSE_SESSION_LAYOUT"),
    *("AGENT_GIT_ATTRIBUTION_ROLE", "COLUMNS", "LINES", "OLDPWD", "GPG_TTY"),
    *("TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"),
)


@dataclass(frozen=True)
class ChildPlan:
    worktree: WorktreePlan
    agent: str
    role: str | None
    command: list[str]
    """With a role, it runs inside that launch's sandbox."""
    args: list[str]
    """The agent's own, which end `command` and `job`."""
    job: "Job"
    prompt_file: Path | None
    """None when the prompt goes to stdin."""
    afterwards: "Call | None"
    """Runs in the main checkout if the child succeeds."""
    env: dict[str, str] = field(repr=False)
    is_confined: bool


def plan_child(
    world: Recorder,
    worktree: WorktreePlan,
    table: dict[str, Agent],
    admission: "Admission",
    more_args: Sequence[str] = (),
) -> ChildPlan:
    agent, prompt_file = admission.agent, worktree.gitdir / PROMPT
    common = worktree.repository.common
    refs = common / ("reftable" if world.kind(common / "reftable") == "directory" else "refs")
    paths = {
        "{prompt}": prompt_file,
        "{gitdir}": worktree.gitdir,
        "{gitcommondir}": common,
        "{gitcommondir}/refs": refs,
    }
    words = [agent.binary, *agent.arguments(paths), *more_args]

    dropped = {*_OF_THE_CALLER, *(marker for row in table.values() for marker in row.markers)}
    env = {name: value for name, value in environment_in(world, worktree.path).items() if name not in dropped}
    env["AGENT_COMPOSE_DISPATCHED"] = "1"
    if "asks_nothing" in admission.invocation:
        env["IS_SANDBOX"] = "1"  # without it Claude does not let root switch the prompts off
    runner = _runner(world)
    job: Job = [*runner, *words]
    if admission.role:
        invocation = {**admission.invocation, "through": runner_in_seat(world), "branch": worktree.branch}
        launch = {"invocation": invocation, "args": words[1:]}
        job = calls.named("supervisor.handoff.sequence", "start", launch)
    elif admission.depth:
        env["AGENT_COMPOSE_LAUNCH_DEPTH"] = str(admission.depth)  # no launch will count this hop

    return ChildPlan(
        worktree=worktree,
        agent=agent.binary,  # `selected` is only a label, which needs no trust
        role=admission.role,
        command=[*runner, *words],
        args=words[1:],
        job=job,
        prompt_file=prompt_file if agent.reads_file else None,
        afterwards=calls.to(worktree_tasks.clean_up, name=worktree.name) if worktree.auto_cleanup else None,
        env=env,
        is_confined=admission.is_confined,
    )


def _runner(world: World) -> list[str]:
    """What gives the child its toolchain. The child's words follow as arguments, so no shell ever parses them."""
    if mise := find_program(world, "mise"):
        return [mise, "x", "--allow-env=*", "--"]
    shell = find_program(world, world.variable("SHELL") or "sh") or ""
    if Path(shell).name == "fish":
        return [shell, "-c", "exec $argv"]
    return [shell if Path(shell).name in _BOURNE_SHELLS else "/bin/sh", "-c", 'exec "$0" "$@"']


def runner_in_seat(world: World) -> tuple[str, ...]:
    runner = _runner(world)
    return *(_OWN_MISE_STATE if Path(runner[0]).name == "mise" else ()), *runner


def without_untrusted_config(world: Recorder, child: ChildPlan) -> ChildPlan:
    """Make mise ignore the worktree's config unless it is trusted. The branch's may differ from the checkout's.

    Left alone, `mise x` trusts a checkout's config and runs its templates.
    """
    worktree = child.worktree.path
    if Path(child.command[0]).name != "mise":
        return child
    files = mise_files(world, worktree)
    if not files or is_trusted(world, "mise", files) or child.is_confined:
        return child
    say(f"mise will not load {', '.join(files)}: not trusted; review with `agent-compose trust`")
    # The variable is a list with colons between, and each entry covers all that is beneath it.
    ignored = next(place for place in (worktree, *worktree.parents) if ":" not in str(place))
    return replace(child, env=child.env | {_IGNORED: ":".join(filter(None, (child.env.get(_IGNORED), str(ignored))))})
