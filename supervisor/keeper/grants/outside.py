"""Running one of the user's desktop programs for a seat."""

import shutil
import subprocess

import trio

from policies.errors import Failure
from supervisor.base.users_programs import environment_outside, leads_into
from supervisor.keeper.holdings import Holdings

_PATIENCE_SECONDS = 5


async def output_of(holdings: Holdings, name: str, *args: str) -> bytes | None:
    """None if the program fails. It is never one that the seat could have written."""
    places = holdings.ever_writable
    env = environment_outside(holdings.seat["env"], places)
    program = shutil.which(name, path=env.get("PATH"))
    if not program or leads_into(program, places):
        raise Failure(f"{name} is not installed outside the seat; install it")
    with trio.move_on_after(_PATIENCE_SECONDS):
        done = await trio.run_process(
            [program, *args], env=env, stdin=subprocess.DEVNULL, capture_stdout=True, check=False
        )
        return None if done.returncode else done.stdout
    return None
