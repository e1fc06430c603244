"""`config doctor` and `config lint`."""

import sys
from collections.abc import Iterator
from dataclasses import asdict

import click

from policies.config.findings import ConfigFinding, findings, near_misses
from policies.config.layers import Document
from policies.config.resolver import resolve
from policies.errors import BadInput, cause_of
from policies.world import World, abbreviate
from supervisor.base.terminal import say
from supervisor.config.files import ConfigFiles, config_files
from supervisor.config.limit_checks import limit_mistakes, reach_mistakes
from supervisor.config.policy import launch_policy
from supervisor.config.trust import trust_requests
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.roster import current_roster


@click.command()
@json_option
@click.pass_obj
def doctor_command(world: World, as_json: bool) -> None:
    """Exits 1 if a file is invalid.

    \b
    Example:
      acompose config doctor
    """
    found = config_files(world)
    problems = found.problems()
    states = [(file, "invalid" if file.problem else "active" if file.layer else "absent") for file in found.files]
    results = [ConfigFinding("error", problem) for problem in problems]
    results += [
        ConfigFinding("warning", line) for line in (() if problems else launch_policy(world, remember=False).notices)
    ]
    for request in [] if problems else trust_requests(world, found):
        if not request.trusted and request.kind != "launch":
            message = f"{request.kind} in {abbreviate(world, request.path)} is not trusted; see agent-compose trust"
            results.append(ConfigFinding("warning", message))
    results += findings(resolve(found.layers()))
    if as_json:
        files = [{"scope": file.scope, "path": file.path, "state": state} for file, state in states]
        print_json({"files": files, "findings": [asdict(finding) for finding in results]})
    else:
        print_lines(*(f"{file.scope:<10} {state:<8} {abbreviate(world, file.path)}" for file, state in states))
        print_lines(*(f"{finding.level}: {finding.message}" for finding in results))
    sys.exit(1 if problems else 0)


@click.command()
@json_option
@click.pass_obj
def lint_command(world: World, as_json: bool) -> None:
    """Exits 1 on any problem.

    \b
    Example:
      acompose config lint
    """
    found = config_files(world)
    problems = found.problems()
    problems += [f"{file.path}: {miss}" for file in found.files if file.layer for miss in near_misses(file.layer)]
    for file in found.files:
        problems += limit_mistakes(file.layer.values, file.path, world) if file.layer else ()
    problems += _role_mistakes(world)
    workspace = found.of("workspace")
    if workspace.layer and "consolidated" in workspace.layer.values and not found.problems():
        changes = _drift(world, found, workspace.layer.values["consolidated"])
        problems += [f"{workspace.path}: {change}; run agent-compose config build" for change in changes]
    checked = [file.path for file in found.files if file.present]
    if as_json:
        print_json({"files": checked, "problems": problems})
    else:
        print_lines(*problems or [f"No problems in {len(checked)} file{'s' * (len(checked) != 1)}"])
    sys.exit(1 if problems else 0)


def _role_mistakes(world: World) -> Iterator[str]:
    try:
        roster = current_roster(world)
    except (BadInput, OSError) as error:
        yield cause_of(error)
        return
    for role in roster.roles.values():
        if role.reach:
            yield from reach_mistakes(role.reach.model_dump(), f"{roster.origin(role).file}: reach")


def _drift(world: World, found: ConfigFiles, stored: Document) -> list[str]:
    from supervisor.cli.hidden_files import hides_indexed_files
    from supervisor.config.index.consolidation import consolidate, drift

    if hides_indexed_files(world):
        say("the index was not checked, as a sandbox hides your own MCP servers")
        return []
    return list(drift(stored, consolidate(world, found).index))
