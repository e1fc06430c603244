"""`dispatch`."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from policies.errors import BadInput
from policies.world import MAX_FILE_BYTES
from supervisor.base import keeper_client
from supervisor.base.environment import KEEPER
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


@click.command()
@click.option("--name", required=True, help="Names the window, the worktree and the branch.")
@click.option("--prompt-file", required=True, type=click.File("rb"), help="The task. `-` reads it from stdin.")
@click.option("--role", help="The child's role. The default is the calling seat's, or else engineer.")
@click.option("--bare", is_flag=True, help="Start the agent with no role and no sandbox, if policy allows that.")
@click.option("--count", type=click.IntRange(1, MAX_COUNT), default=1, help="Start attempts NAME-1, NAME-2, ...")
@naming_options
@click.option("--dry-run", is_flag=True, help="Print the command and create nothing.")
@json_option
@click.pass_obj
def dispatch_command(
    world: Recorder,
    /,
    name: str,
    prompt_file: BinaryIO,
    role: str | None,
    bare: bool,
    count: int,
    dry_run: bool,
    as_json: bool,
    **naming: Any,
) -> None:
    """\b
    Examples:
      acompose dispatch --name issue-42 --prompt-file task.md --role engineer
      echo "Speed up the parser" | acompose dispatch --name parser --prompt-file - --count 3
    """
    if count > 1 and naming["branch"]:
        raise click.UsageError("attempts cannot share one --branch; drop it or --count")
    if bare and role:
        raise click.UsageError("a --bare child has no role; drop --bare or --role")
    if bare and world.variable(KEEPER):
        raise BadInput("a sandboxed seat's child has a sandbox too; drop --bare")
    prompt = prompt_file.read(MAX_FILE_BYTES + 1)
    if not prompt.strip() or len(prompt) > MAX_FILE_BYTES:
        raise BadInput(f"{prompt_file.name}: a prompt holds some text and at most {MAX_FILE_BYTES:,} bytes; correct it")

    names = [name] if count == 1 else [f"{name}-{number}" for number in range(1, count + 1)]
    start = _through_keeper if world.variable(KEEPER) else partial(_directly, bare=bare)

    reports: list[dict[str, Any]] = []
    try:
        for report in start(world, names, role, naming, prompt, dry_run):
            reports.append(report)
            if not as_json:
                print_lines(*_lines(report, dry_run))
    finally:
        # Also when a later attempt fails: the earlier ones are running.
        if as_json and reports:
            print_json(reports)
        elif reports and reports[-1]["attach"]:
            print_lines(f"To watch: {reports[-1]['attach']}")


def _directly(
    world: Recorder,
    names: list[str],
    role: str | None,
    naming: dict[str, Any],
    prompt: bytes,
    dry_run: bool,
    bare: bool,
) -> Iterator[dict[str, Any]]:
    from supervisor.dispatch.children import dispatch, plan_children, refusals_audited, report
    from supervisor.dispatch.tmux import Tmux
    from supervisor.dispatch.worktree_plan import Naming

    with refusals_audited(world, role, dry_run=dry_run):
        children = plan_children(world, names, role, Naming(**naming), dry_run=dry_run, bare=bare)
        tmux = None if dry_run else Tmux(world)
        for child in children:
            yield report(child, dispatch(world, tmux, child, prompt) if tmux else None)


def _through_keeper(
    world: Recorder, names: list[str], role: str | None, naming: dict[str, Any], prompt: bytes, dry_run: bool
) -> Iterator[dict[str, Any]]:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in naming and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"inside a sandbox a dispatch carries only a name, a role and the prompt; drop {option.opts[0]}"
            )
    for name in names:
        yield keeper_client.dispatch(world.env[KEEPER], name, role, prompt, dry_run=dry_run)


def _lines(child: dict[str, Any], dry_run: bool) -> list[str]:
    who = child["agent"] + (f" as {child['role']}" if child["role"] else "")
    where = f"{child['name']} to {who} in {child['worktree']}, on the branch {child['branch']}"
    if not dry_run:
        return [f"Dispatched {where}"]
    return [f"Would dispatch {where}:", "  " + shlex.join(child["command"]) + ("" if child["prompt"] else " < PROMPT")]
