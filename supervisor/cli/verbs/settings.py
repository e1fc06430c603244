"""`settings`."""

import sys

import click

from harness_adapters import HARNESSES, adapter_for
from policies.errors import Failure, UsageError
from policies.formats.documents import decode, parse_own_json
from supervisor.base.environment import KEEPER, SENTINEL
from supervisor.output import json_option, print_json, print_lines, print_table
from supervisor.storage.recorder import Recorder


class _WithHarnessArguments(click.Command):
    """What follows `--` is the harness's, also when no request comes before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["args"] = args[split + 1 :]
        return rest


@click.command(cls=_WithHarnessArguments)
@click.argument("request", nargs=-1)
@click.option("--harness", metavar="H", help="The harness to run in. By default, the first that is installed.")
@click.option("--review", "reviewing", is_flag=True, help="Approve or reject the proposals that wait.")
@click.option("--list", "listing", is_flag=True, help="List the proposals and what became of them.")
@click.option("--tools", is_flag=True, help="For agents: print the interview's tools and their arguments as JSON.")
@click.option("--tool", metavar="NAME", help="For agents: call one. REQUEST is its arguments as JSON, or - for stdin.")
@json_option
@click.pass_obj
def settings_command(
    world: Recorder,
    request: tuple[str, ...],
    args: list[str],
    harness: str | None,
    reviewing: bool,
    listing: bool,
    tools: bool,
    tool: str | None,
    as_json: bool,
) -> None:
    """With no REQUEST, the first interview covers everything. What follows -- goes to the harness.

    \b
    Examples:
      acompose settings
      acompose settings "research Rust conventions" --harness claude -- --model opus
      acompose settings --review
    """
    text = " ".join(request)
    modes = [reviewing, listing, tools, tool is not None, bool(harness or args or (text and tool is None))]
    if sum(modes) > 1:
        raise UsageError("an interview, --review, --list, --tools and --tool exclude each other; choose one")
    if as_json and not (listing or tools or tool):
        raise UsageError("--json goes with --list")
    if listing:
        _list(world, as_json)
    elif tools:
        from supervisor.interview.server import described

        print_json(described(world))
    elif tool is not None:
        _call(world, tool, text)
    elif world.variable(SENTINEL) or world.variable(KEEPER):
        raise Failure(
            "only the user approves settings, from outside a seat; "
            "propose with the settings skill, and have them run agent-compose settings --review in another terminal"
        )
    elif reviewing:
        _review(world)
    else:
        from supervisor.interview.interview import interview

        if harness and not adapter_for(harness).uses_mcp:
            agents = (name for name in HARNESSES if adapter_for(name).uses_mcp)
            raise UsageError(f"{harness} is no agent; choose from: {', '.join(agents)}")
        sys.exit(interview(world, text, harness, args))


def _list(world: Recorder, as_json: bool) -> None:
    from supervisor.config.inbox import entries

    rows = [entry.summary() for entry in entries(world)]
    columns = ("id", "status", "scope", "directory", "reason")
    if as_json:
        print_json(rows)
    elif rows:
        print_table([column.upper() for column in columns], ([row[column] for column in columns] for row in rows))
    else:
        print_lines("No proposals")


def _call(world: Recorder, tool: str, text: str) -> None:
    from supervisor.interview.tools import call_tool

    source = "the tool's arguments"
    data = sys.stdin.buffer.read() if text == "-" else text.encode(errors="surrogateescape")
    arguments = parse_own_json(decode(data, source), source) or {}
    if not isinstance(arguments, dict):
        raise UsageError(f"{source} are one JSON object; see agent-compose settings --tools")
    print_lines(*call_tool(world, tool, arguments).split("\n"))


def _review(world: Recorder) -> None:
    from supervisor.config.inbox import pending
    from supervisor.interview.review import has_terminal, review

    if not (waiting := pending(world)):
        print_lines("No proposal is waiting")
    elif not has_terminal():
        raise Failure("nothing was written, as there is no terminal to ask on; run this in one")
    review(world, waiting)
