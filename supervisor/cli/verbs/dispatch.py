"""`dispatch`."""

import atexit
import gc
import shlex
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from policies.errors import BadInput
from policies.world import MAX_FILE_BYTES
from supervisor.cli.output import json_option, print_json, print_lines
from supervisor.cli.verbs._naming import naming_options
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.dispatch.plan import ChildPlan

MAX_COUNT = 32


@click.command()
@click.option("--name", required=True, help="Names the window, the worktree and the branch.")
@click.option("--prompt-file", required=True, type=click.File("rb"), help="The task. `-` reads it from stdin.")
@click.option("--role", help="Start the child as a supervised seat in this role.")
@click.option("--count", type=click.IntRange(1, MAX_COUNT), default=1, help="Start attempts NAME-1, NAME-2, ...")
@naming_options
@click.option("--dry-run", is_flag=True, help="Print the command and create nothing.")
@json_option
@click.pass_obj
def command(
    world: Recorder,
    /,
    name: str,
    prompt_file: BinaryIO,
    role: str | None,
    count: int,
    dry_run: bool,
    as_json: bool,
    **naming: Any,
) -> None:
    """Give a task to the repository's agent, in its own worktree and tmux window.

    \b
    Examples:
      acompose dispatch --name issue-42 --prompt-file task.md --role engineer
      echo "Speed up the parser" | acompose dispatch --name parser --prompt-file - --count 3
    """
    if count > 1 and naming["branch"]:
        raise click.UsageError("attempts cannot share one --branch; drop it or --count")
    prompt = prompt_file.read(MAX_FILE_BYTES + 1)
    if not prompt.strip() or len(prompt) > MAX_FILE_BYTES:
        raise BadInput(f"{prompt_file.name}: a prompt holds some text and at most {MAX_FILE_BYTES:,} bytes; correct it")

    # Most of a dispatch is imports, and collecting during them, and again at exit, adds a fifth.
    gc.disable()
    atexit.register(gc.freeze)
    from supervisor.dispatch.children import dispatch, plan_children
    from supervisor.dispatch.plan import Naming
    from supervisor.dispatch.tmux import require_tmux

    names = [name] if count == 1 else [f"{name}-{number}" for number in range(1, count + 1)]
    children = plan_children(world, names, role, Naming(**naming), dry_run=dry_run)
    if not dry_run:
        require_tmux(world)

    reports: list[dict[str, object]] = []
    attach = None
    try:
        for child in children:
            window = None if dry_run else dispatch(world, child, prompt)
            attach = window and window.attach
            reports.append(_report(child) | {"window": window and window.id, "attach": attach})
            if not as_json:
                print_lines(*_lines(child, dry_run))
    finally:
        # Also when a later attempt fails: the earlier ones are running.
        if as_json and reports:
            print_json(reports)
        elif attach:
            print_lines(f"To watch: {attach}")


def _report(child: "ChildPlan") -> dict[str, object]:
    worktree = child.worktree
    names = {"name": worktree.name, "worktree": worktree.path, "branch": worktree.branch}
    return names | {"agent": child.agent, "role": child.role, "command": child.command, "prompt": child.prompt_file}


def _lines(child: "ChildPlan", dry_run: bool) -> list[str]:
    who = child.agent + (f" as {child.role}" if child.role else "")
    where = f"{child.worktree.name} to {who} in {child.worktree.path}, on the branch {child.worktree.branch}"
    if not dry_run:
        return [f"Dispatched {where}"]
    return [f"Would dispatch {where}:", "  " + shlex.join(child.command) + ("" if child.prompt_file else " < PROMPT")]
