"""The table of agents, and a repository's choice among them. Both are YAML, bare or fenced in Markdown."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, field_validator

from policies.errors import BadInput
from policies.formats.documents import Many, Model, parse_own_yaml, validate
from policies.formats.yaml_loader import dump

_OPENING = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*(ya?ml)?[ \t]*", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"@?\{prompt\}|\{gitdir\}|\{gitcommondir\}(?:/refs\Z)?")


class Program(Model):
    binary: str
    args: str

    @field_validator("binary")
    @classmethod
    def _is_a_command(cls, binary: str) -> str:
        if not binary.strip() or binary.startswith("-") or not binary.isprintable():
            raise ValueError("should be the name or path of a program")
        return binary.strip()

    @field_validator("args", mode="before")
    @classmethod
    def _splits(cls, args: object) -> object:
        if not isinstance(args, str | None):
            raise ValueError("should be one string, in quotes")
        if args and "\0" in args:
            raise ValueError("should hold no NUL")
        shlex.split(args or "")  # its ValueError names the open quote
        return args or ""

    @property
    def reads_file(self) -> bool:
        """Whether it is given the prompt file's path. If not, the prompt goes to stdin."""
        return any("{prompt}" in word for word in self.words)

    @property
    def words(self) -> list[str]:
        return shlex.split(self.args)

    def same_as(self, other: "Program") -> bool:
        return (self.binary, self.words) == (other.binary, other.words)

    def arguments(self, paths: Mapping[str, Path]) -> list[str]:
        """The words with their placeholders filled in. A path stays one word, whatever it holds."""
        return [_PLACEHOLDER.sub(lambda found: str(paths[found[0].removeprefix("@")]), word) for word in self.words]


class Agent(Program):
    name: str
    description: str = ""
    note: str = ""
    modelflag: str = ""
    sandboxed: str | None = None
    """The arguments that take the place of `args` in a full sandbox, where it need not ask before a command."""
    allow: Many[str] = ()
    """Grants for its login and settings. An agent with an adapter needs none."""
    resume: tuple[str, ...] = ()
    """The arguments to add so that it takes up its last conversation. An agent with an adapter needs none."""
    markers: Many[str] = ()
    """Variables by which it tells its own commands that they run inside its session."""

    @field_validator("markers")
    @classmethod
    def _one_name_each(cls, markers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for each in markers for name in re.findall(r"[^\s,$]+", each))

    @field_validator("resume", mode="before")
    @classmethod
    def _quoted_like_args(cls, resume: object) -> object:
        return shlex.split(resume) if isinstance(resume, str) else resume

    @field_validator("sandboxed", mode="before")
    @classmethod
    def _splits_too(cls, args: object) -> object:
        return None if args is None else cls._splits(args)


class _Table(Model):
    agents: tuple[Agent, ...]


class Choice(Program):
    # Other tools copy more of the row into this file.
    model_config = ConfigDict(extra="ignore")

    selected: str


def parse_table(text: str, source: Path) -> dict[str, Agent]:
    agents: dict[str, Agent] = {}
    for agent in validate(_Table, _yaml_in(text, source), source).agents:
        if agents.setdefault(agent.name.lower(), agent) is not agent:
            raise BadInput(f"{source}: the agent {agent.name!r} is listed twice; remove one")
    return agents


def parse_choice(text: str, source: Path) -> Choice:
    return validate(Choice, _yaml_in(text, source), source)


def render_choice(agent: Agent) -> str:
    fields = {"selected": agent.name, "binary": agent.binary, "args": agent.args}
    block = dump(fields)
    return (
        "# Agent CLI\n\n"
        "The agent that `agent-compose dispatch` starts here. Change it with `agent-compose agent select`.\n\n"
        f"## Configuration\n\n```yaml\n{block}```\n"
    )


def _yaml_in(text: str, source: Path) -> dict[str, Any]:
    lines = text.split("\n")
    blocks: dict[bool, list[str]] = {True: [], False: []}
    fence, start, is_yaml, is_labelled = "", 0, False, False
    for number, line in enumerate(lines):
        if not fence and line.lstrip().startswith(("```", "~~~")):
            opening = _OPENING.fullmatch(line)
            fence, start = line.lstrip()[:3], number + 1
            is_yaml, is_labelled = bool(opening), bool(opening and opening[2])
        elif fence and line.strip().startswith(fence):
            # Blank lines stand in for the prose, so that an error has the file's own line number.
            blocks[is_labelled] += ["\n" * start + "\n".join(lines[start:number])] if is_yaml else []
            fence = ""
        if len(blocks[True]) > 1:
            raise BadInput(f"{source}:{start}: a second yaml block; keep only one")
        del blocks[False][1:]
    if fence:
        raise BadInput(f"{source}:{start}: this code block never ends; close it with {fence}")
    data = parse_own_yaml((blocks[True] or blocks[False] or [text])[0], source)
    if not isinstance(data, dict):
        raise BadInput(f"{source}: no YAML keys and values; put them in a ```yaml block")
    return data
