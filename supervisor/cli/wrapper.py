"""The wrapper that stands on PATH in a harness's place."""

import shlex
import sys

from supervisor.base.installation import INSTALL_ROOT

# Longer interpreter lines are cut short by some kernels.
_MAX_SHEBANG = 127


def wrapper_source(words: list[str], upkeep: tuple[str, ...]) -> str:
    """A script that runs `agent-compose WORDS` and its own arguments, with no shell and no `site` to wait for."""
    shebang = f"#!{sys.executable} -IS"
    if len(shebang) > _MAX_SHEBANG or len(sys.executable.split()) > 1:
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -IS \"$0\" \"$@\"\n' '''"
    return f"""\
{shebang}
# Made by `agent-compose shim`. Keep it on PATH ahead of the real program.
import sys

sys.path.insert(0, {str(INSTALL_ROOT)!a})
try:
    from supervisor.handoff import main
except ImportError:  # an upgrade moved the package
    __import__("site").main()
    from supervisor.handoff import main

main("agent-compose", {words!a} + sys.argv[1:], {upkeep!a})
"""
