"""Reading the table of agents, and reading and writing the repository's choice."""

import os
import shutil
from pathlib import Path

from policies.dispatch.agents import Agent, Choice, Program, parse_choice, parse_table, render_choice
from policies.errors import BadInput, unknown
from policies.formats.documents import read_text
from policies.world import World, repository_root
from supervisor.config.checkout import checkout_of
from supervisor.config.trust import AGENT_CLI, is_trusted
from supervisor.storage.atomic import write_file

SEED = Path(__file__).with_name("agents-seed.md")
_MAX_BYTES = 1 << 18
# The arguments that a release shipped, where today's row has others. Repositories still hold them.
_FORMER_ARGS = {
    "codex": "exec --sandbox workspace-write --add-dir {gitdir} --add-dir {gitcommondir}/objects "
    "--add-dir {gitcommondir}/refs --add-dir {gitcommondir}/logs -",
}


def agent_table(world: World) -> dict[str, Agent]:
    """Our rows and the user's, by name in lower case."""
    table: dict[str, Agent] = {}
    for path in (SEED, world.state / SEED.name):
        if (text := read_text(world, path, _MAX_BYTES)) and text.strip():
            for name, agent in parse_table(text, path).items():
                # A row that changes the arguments is still the same program.
                markers = (*table[name].markers, *agent.markers) if name in table else agent.markers
                table[name] = agent.model_copy(update={"markers": markers})
    return table


def find_program(world: World, binary: str) -> str | None:
    if "/" in binary:
        binary = str((repository_root(world) or world.cwd) / binary)
    return shutil.which(binary, path=world.variable("PATH") or os.defpath)


def read_choice(world: World) -> tuple[Choice, Path, str] | None:
    """The choice, its file and that file's text. A worktree that lacks the file goes by its main checkout's."""
    checkout = checkout_of(world)
    for top in filter(None, (checkout.root or world.cwd, checkout.main)):
        if (text := read_text(world, top / AGENT_CLI, _MAX_BYTES)) is not None:
            return parse_choice(text, top / AGENT_CLI), top / AGENT_CLI, text
    return None


def brought_up_to_date(world: World, choice: Choice, table: dict[str, Agent]) -> Choice:
    """A row that a release shipped stands for today's, unless the user's table has kept it or replaced that one."""
    former = _FORMER_ARGS.get(choice.binary)
    if not former or not choice.same_as(Program(binary=choice.binary, args=former)):
        return choice
    shipped = parse_table(read_text(world, SEED, _MAX_BYTES) or "", SEED)[choice.binary]
    if any(map(choice.same_as, table.values())) or not any(map(shipped.same_as, table.values())):
        return choice
    return choice.model_copy(update={"args": shipped.args})


def chosen_agent(world: World, table: dict[str, Agent]) -> Choice:
    """The choice, if it is installed and may be run."""
    found = read_choice(world)
    if found is None:
        raise BadInput(f"no agent is selected in {AGENT_CLI}; run /setup-skills, or: agent-compose agent select")
    choice, path, text = found
    choice = brought_up_to_date(world, choice, table)
    if not find_program(world, choice.binary):
        raise BadInput(
            f"Agent '{choice.binary}' not found on PATH — rerun /setup-skills to reconfigure. "
            "From a shell: agent-compose agent select"
        )
    if not any(map(choice.same_as, table.values())) and not is_trusted(world, "agent-cli", text):
        raise BadInput(
            f"{path}: its binary or args differ from the table of agents; "
            "review them with `agent-compose trust`, or reset them with `agent-compose agent select`"
        )
    return choice


def named_agent(world: World, table: dict[str, Agent], name: str) -> Choice:
    """The table's row of this name, if it is installed."""
    if (row := table.get(name.lower())) is None:
        raise BadInput(unknown("agent", name, table))
    if not find_program(world, row.binary):
        raise BadInput(f"the agent {row.name} needs {row.binary}, which is not on PATH; install it, or name another")
    return Choice(selected=row.name, binary=row.binary, args=row.args)


def write_choice(world: World, agent: Agent) -> Path:
    top = repository_root(world) or world.cwd
    path = top / AGENT_CLI
    if not world.resolve(path).is_relative_to(world.resolve(top)):
        raise BadInput(f"{path} is reached through a link that leaves the checkout; remove the link")
    write_file(path, render_choice(agent))
    return path
