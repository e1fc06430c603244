"""`dispatch`."""

import os
import shlex
from collections.abc import Iterator
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from policies.world import MAX_FILE_BYTES
from supervisor.base import keeper_client
from supervisor.base.environment import KEEPER
from supervisor.base.messages import Task
from supervisor.cli.asking import from_here
from supervisor.cli.limit_options import limit_options, take_limits
from supervisor.cli.verbs.children import carry_out, checked_prompt, exit_status, print_outcomes
from supervisor.output import json_option, option_group, print_json, print_lines
from supervisor.storage.recorder import Recorder

# `worktree create` takes these too. Each is a field of `worktree_plan.Naming`.
naming_options = option_group(
    click.option("--type", "kind", default="feature", metavar="TYPE", help="The convention's {type}, such as fix."),
    click.option("--branch", metavar="BRANCH", help="The branch, instead of the one from vcs.branch.convention."),
    click.option("--base", metavar="REF", help="Where the branch starts. The default is HEAD."),
    click.option("--no-setup", is_flag=True, help="Do not run worktrees.setup."),
)

MAX_COUNT = 32


class _Dispatch(click.Command):
    """Only what follows `--` goes to the agent. A stray word is more likely a name or prompt that lacks its quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["args"] = args[at + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARG...]"]


@click.command(cls=_Dispatch)
@click.option("--name", required=True, help="Names the child, its worktree and its branch.")
@click.option("--prompt-file", required=True, type=click.File("rb"), help="The task. `-` reads it from stdin.")
@click.option("--agent", "agents", multiple=True, help="A row of `agent list`, instead of the chosen one. May repeat.")
@click.option("--role", help="The child's role. The default is that of the seat that dispatches it, or engineer.")
@click.option("--allow", multiple=True, metavar="GRANT", help="Give the child a grant, as for a launch. May repeat.")
@click.option("--bare", is_flag=True, help="Start the agent with no role and no sandbox, if policy allows that.")
@click.option("--count", type=click.IntRange(1, MAX_COUNT), default=1, help="Start attempts NAME-1, NAME-2, ...")
@click.option("--wait", "waits", is_flag=True, help="Open no window, and wait for the children as `wait` does.")
@click.option("--no-window", is_flag=True, help="Open no tmux window.")
@naming_options
@limit_options
@click.option("--dry-run", is_flag=True, help="Print the command and create nothing.")
@json_option
@click.pass_obj
def dispatch_command(
    world: Recorder,
    /,
    name: str,
    prompt_file: BinaryIO,
    agents: tuple[str, ...],
    role: str | None,
    allow: tuple[str, ...],
    bare: bool,
    count: int,
    waits: bool,
    no_window: bool,
    dry_run: bool,
    as_json: bool,
    args: list[str],
    **naming: Any,
) -> int:
    """Each ARG is added to the agent's own arguments.

    \b
    Examples:
      acompose dispatch --name issue-42 --prompt-file task.md -- --model opus
      echo "Speed up the parser" | acompose dispatch --name parser --prompt-file - --count 3
      acompose dispatch --name parser --prompt-file task.md --agent claude --agent codex --wait --json
    """
    limits, attempts = take_limits(naming), _attempts(name, agents, count)
    if len(attempts) > 1 and naming["branch"]:
        raise click.UsageError("attempts cannot share one --branch; drop it, or start one attempt")
    if bare and role:
        raise click.UsageError("a --bare child has no role; drop --bare or --role")
    if bare and allow:
        raise click.UsageError("a --bare child has no sandbox, so it needs no grant; drop --bare or --allow")
    prompt = checked_prompt(prompt_file.read(MAX_FILE_BYTES + 1), prompt_file.name)
    first: Task = {
        "name": name,
        "group": name,
        "dispatch_id": os.urandom(8).hex(),
        "agent": "",
        "role": role or "",
        "is_bare": bare,
        "args": args,
        "allow": [from_here(word, dict(world.env)) for word in allow],
        "limits": limits,
        "has_window": not (waits or no_window),
    }
    tasks: list[Task] = [{**first, "name": each, "agent": agent} for each, agent in attempts.items()]
    start = _through_keeper if world.variable(KEEPER) else _directly

    reports: list[dict[str, Any]] = []
    try:
        for report in start(world, tasks, naming, prompt, dry_run):
            reports.append(report)
            if not as_json:
                print_lines(*_lines(report, dry_run))
        if waits and not dry_run:
            outcomes = carry_out(world, "wait", [report["id"] for report in reports], {})
            reports = [report | outcome for report, outcome in zip(reports, outcomes, strict=True)]
            if not as_json:
                print_outcomes(outcomes)
            return exit_status(outcomes)
        return 0
    finally:
        # Also when a later attempt fails, or at Ctrl-C: the earlier ones are running.
        if as_json and reports:
            print_json(reports)
        elif reports and reports[-1]["id"] and "state" not in reports[-1]:
            print_lines(*_next_steps(name, reports[-1], world))


def _attempts(name: str, agents: tuple[str, ...], count: int) -> dict[str, str]:
    """The agent for each child's name."""
    chosen = list(dict.fromkeys(each.strip().lower() for typed in agents for each in typed.split(",")))
    if "" in chosen:
        raise click.UsageError("--agent needs a name; acompose agent list shows them")
    if len(chosen) * count > MAX_COUNT:
        raise click.UsageError(f"one dispatch starts at most {MAX_COUNT} children; lower --count")
    numbers = [f"-{number}" for number in range(1, count + 1)] if count > 1 else [""]
    # By number first, so that a queue gives each agent its turn.
    return {f"{name}{f'-{agent}' * (len(chosen) > 1)}{number}": agent for number in numbers for agent in chosen or [""]}


def _directly(
    world: Recorder, tasks: list[Task], naming: dict[str, Any], prompt: bytes, dry_run: bool
) -> Iterator[dict[str, Any]]:
    from supervisor.dispatch.children import dispatch, plan_children, refusals_audited, report
    from supervisor.dispatch.tmux import Tmux
    from supervisor.dispatch.worktree_plan import Naming

    with refusals_audited(world, tasks[0]["role"] or None, dry_run=dry_run):
        for planned in plan_children(world, tasks, Naming(**naming), dry_run=dry_run):
            yield report(planned.plan) if dry_run else dispatch(world, Tmux(world), planned, prompt)


def _through_keeper(
    world: Recorder, tasks: list[Task], naming: dict[str, Any], prompt: bytes, dry_run: bool
) -> Iterator[dict[str, Any]]:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in naming and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"inside a sandbox a dispatch cannot choose that; drop {option.opts[0]}")
    for task in tasks:
        yield keeper_client.dispatch(world.env[KEEPER], {**task, "dry_run": dry_run, "prompt": prompt})


def _next_steps(name: str, last: dict[str, Any], world: Recorder) -> list[str]:
    watch = last["attach"] if not world.variable(KEEPER) else None
    return [
        f"To watch: {watch or shlex.join(['acompose', 'logs', '-f', _typed(last['name'], last)])}",
        f"To wait: {shlex.join(['acompose', 'wait', _typed(name, last)])}",
    ]


def _typed(name: str, child: dict[str, Any]) -> str:
    """A name that would be taken for a flag gives way to the id."""
    return child["id"][:8] if name.startswith("-") else name


def _lines(child: dict[str, Any], dry_run: bool) -> list[str]:
    who = child["agent"] + (f" as {child['role']}" if child["role"] else "")
    where = f"{child['name']} to {who} in {child['worktree']}, on the branch {child['branch']}"
    if not dry_run:
        return [f"Dispatched {where}"]
    return [f"Would dispatch {where}:", "  " + shlex.join(child["command"]) + ("" if child["prompt"] else " < PROMPT")]
