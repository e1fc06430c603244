"""`agent`."""

import click

from policies.dispatch.agents import Agent
from policies.errors import BadInput, Failure, unknown
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.config.agents import agent_table, find_program, read_choice, write_choice
from supervisor.output import json_option, print_json, print_lines, print_table


@click.group()
def agent_command() -> None:
    """\b
    Examples:
      acompose agent list
      acompose agent select claude
    """


@agent_command.command("list")
@json_option
@click.pass_obj
def list_agents(world: World, as_json: bool) -> None:
    """List the agents, and which are installed.

    \b
    Example:
      acompose agent list --json
    """
    table, selected = agent_table(world), _selected(world)
    if not as_json:
        _print_menu(world, table, selected)
        return
    print_json(
        [
            agent.model_dump(include={"name", "binary", "args", "description", "note"})
            | {"installed": bool(find_program(world, agent.binary)), "selected": name == selected}
            for name, agent in table.items()
        ]
    )


@agent_command.command()
@click.argument("name", required=False)
@click.pass_obj
def select(world: World, name: str | None) -> None:
    """Write the choice to docs/agents/agent-cli.md. With no NAME, ask.

    \b
    Examples:
      acompose agent select
      acompose agent select codex
    """
    table = agent_table(world)
    agent = _ask(world, table) if name is None else _installed(world, table, name)
    path = write_choice(world, agent)
    print_lines(f"Selected {agent.name} in {abbreviate(world, path)}", *filter(None, [agent.note]))


def _selected(world: World) -> str | None:
    try:
        found = read_choice(world)
    except BadInput as error:
        say(f"warning: {error}")  # choosing again is how that file is repaired
        return None
    return found[0].selected.lower() if found else None


def _print_menu(world: World, table: dict[str, Agent], selected: str | None) -> None:
    rows = []
    for number, (name, agent) in enumerate(table.items(), 1):
        state = "installed" if find_program(world, agent.binary) else "not on PATH"
        rows.append((number, agent.name, state + ", selected" * (name == selected), agent.description))
    print_table(("#", "AGENT", "STATE", "DESCRIPTION"), rows)


def _installed(world: World, table: dict[str, Agent], answer: str) -> Agent:
    by_number = {str(number): agent for number, agent in enumerate(table.values(), 1)}
    agent = (by_number | table).get(answer.strip().lower())
    if agent is None:
        raise BadInput(unknown("agent", answer, table))
    if not find_program(world, agent.binary):
        raise BadInput(f"Agent '{agent.binary}' not found on PATH; install it, or choose another")
    return agent


def _ask(world: World, table: dict[str, Agent]) -> Agent:
    selected = _selected(world)
    _print_menu(world, table, selected)
    installed = [name for name, agent in table.items() if find_program(world, agent.binary)]
    if not installed:
        raise Failure("none of these agents is on PATH; install one")
    while True:
        try:
            answer = click.prompt("Agent (name or number)", selected if selected in installed else installed[0])
            return _installed(world, table, answer)
        except BadInput as error:
            say(str(error))
        except click.Abort:
            raise Failure(f"nothing was selected; name one, as in: acompose agent select {installed[0]}") from None
