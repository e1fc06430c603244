"""Launches without the sandbox, and the two calls that aterm makes before each one."""

import itertools

from benchmarks.bench import Command, Row
from tests.rig.provider import REQUEST, SKILLS, refresh, with_provider

ROLE = ("--sandbox", "off", "engineer", "claude", "-p", "hello")
EDITS = itertools.count()


def provided(bench, skills):
    machine = bench.machine()
    with_provider(machine, skills)
    return machine


def editor(machine):
    return lambda: machine.skill(SKILLS, "skill-7", f"Edit {next(EDITS)}.")


def last_launch_was(machine, warm):
    return lambda: (record := machine.audit("launch")[-1])["warm"] == warm and not record["degraded"]


def warm_row(bench, name, command, target, **options):
    machine = command.machine
    return Row(name, command, bench.floor(machine), "floor", target, check=last_launch_was(machine, True), **options)


def role_row(bench):
    command = bench.acompose(provided(bench, 100), *ROLE)
    return warm_row(bench, "role launch, sandbox off", command, 1.7, megabytes=15)


def rows(bench):
    machine = provided(bench, 100)
    source = machine.acompose("shim", "claude", "--request", machine.path(REQUEST)).stdout
    wrapper = machine.write(machine.root / "wrappers/claude", source, 0o755)
    machine.env["PATH"] = f"{wrapper.parent}:{machine.env['PATH']}"
    yield warm_row(bench, "refresh through the shim", Command(machine, [wrapper]), 1.5)
    wrapper.unlink()
    yield warm_row(bench, "refresh", bench.acompose(machine, *refresh(machine, "claude")), 1.5)
    yield role_row(bench)

    for call in ("catalog roles --json", "overlay --role engineer --seat claude --json"):
        yield Row(call.split()[0], bench.acompose(machine, *call.split()), bench.floor(machine), "floor", 1.5)

    for name, args in (("refresh", refresh(machine, "claude")), ("role launch", ROLE)):
        command, cold = bench.acompose(machine, *args, before=editor(machine)), last_launch_was(machine, False)
        yield Row(f"{name} after an edit", command, bench.five_imports(machine), "imports", 1.6, rounds=15, check=cold)

    # Linear cost: ten times the skills may take ten times as long, with a fifth to spare.
    machines = provided(bench, 10_000), provided(bench, 1000)
    for name, edited, rounds in (("refresh", False, 20), ("refresh after an edit", True, 3)):
        commands = [
            bench.acompose(each, *refresh(each, "claude"), before=editor(each) if edited else None) for each in machines
        ]
        check = last_launch_was(machines[0], not edited)
        yield Row(f"{name}, 10,000 skills", *commands, "1,000 skills", 12, rounds=rounds, check=check)
