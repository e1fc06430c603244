"""`config doctor`."""

import sys
from dataclasses import asdict

import click

from policies.config.findings import ConfigFinding, findings
from policies.config.resolver import resolve
from policies.world import World, abbreviate
from supervisor.config.files import config_files
from supervisor.config.policy import launch_policy
from supervisor.config.trust import trust_requests
from supervisor.output import json_option, print_json, print_lines


@click.command()
@json_option
@click.pass_obj
def command(world: World, as_json: bool) -> None:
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
