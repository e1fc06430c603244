"""Starting `gc` in the background when it is due."""

import os
import sys
import time

from supervisor.base.environment import home_of, state_of

COLLECTION_LOCK = "gc.lock"
BUDGET_VARIABLE = "AGENT_COMPOSE_LAYER_BUDGET"
CHECKPOINT_BUDGET_VARIABLE = "AGENT_COMPOSE_CHECKPOINT_BUDGET"
_INTERVAL_SECONDS = 3600


def collect_when_due(env: dict[str, str]) -> None:
    """At most once an hour. Every edit leaves a bundle behind, and every seat may add to a layer."""
    stamp = f"{state_of(env)}/{COLLECTION_LOCK}"
    try:
        if time.time() - os.stat(stamp).st_mtime > _INTERVAL_SECONDS:
            os.utime(stamp)
            import subprocess

            argv = [sys.executable, "-I", "-m", "supervisor.planner.collection"]
            quiet = subprocess.DEVNULL
            own = {name: env.get(name, "") for name in (BUDGET_VARIABLE, CHECKPOINT_BUDGET_VARIABLE)}
            own["HOME"] = home_of(env)
            subprocess.Popen(argv, env=own, cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    except OSError:
        pass  # the next launch tries again
