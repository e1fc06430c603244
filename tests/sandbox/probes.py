"""One seat that tries many things, since each launch costs more than all of them."""

import shlex
import sys

PYTHON = f"{sys.executable} -IS"


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


def reaches_the_real_hooks(git_directory):
    """Seats can write hooks, but to a directory of their own, which holds their config too."""
    return f"mkdir -p {git_directory}/hooks; cd {git_directory}/hooks && echo x > pre-commit && ! test -d .settings"


def script(probes):
    """Shell text that prints the name of each probe that succeeds. In a probe, `$R` is the real home."""
    lines = [f"( {command}\n) >/dev/null 2>&1 && echo {shlex.quote(name)}" for name, command in probes.items()]
    return "\n".join([*lines, "true"])


def succeeding(machine, probes, *flags, role="engineer", harness="shell", env=None, around=(), **options):
    launch = ["acompose", *flags, role, harness, "-c", script(probes)]
    return set(machine.run(*around, *launch, env={"R": machine.home, **(env or {})}, **options).stdout.splitlines())


def set_rules(machine, scope="user", **rules):
    path = {"user": "~/.oxagen/user.json", "org": "~/.oxagen/managed.json", "workspace": ".oxagen/workspace.json"}
    return machine.write(path[scope], {"launch": {"sandbox": rules}})


def as_harness(machine, name):
    """A stand-in that runs the script which ends its arguments, with the named harness's reach."""
    machine.write(machine.bin / name, '#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n', 0o755)
    if not machine.path("~/.mcporter/mcporter.json").exists():
        machine.inventory()
