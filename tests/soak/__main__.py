"""Play many scenes at once on one machine. A run that finds a fault keeps that machine, and says where it is."""

import argparse
import contextlib
import random
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from supervisor.base.system import remove_tree
from tests.rig import lived_in
from tests.rig.machine import Machine
from tests.rig.ordinary import STARTED_BY_ROOT, Account, as_ordinary_user
from tests.soak.checks import CHECKS
from tests.soak.run import Run
from tests.soak.scenes import WEIGHTS


def soak(run, scenes, at_once, seed):
    """Returns the faults."""
    faults = []

    def attempt(name, work, *arguments):
        try:
            work(run, *arguments)
        except Exception:
            faults.append(f"{name}: {traceback.format_exc()}")
            print(faults[-1], file=sys.stderr)

    def play(number, scene):
        run.counts[scene.__name__] += 1
        attempt(f"scene {number}", scene, number, random.Random(f"{seed} {number}"))

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(play, range(len(scenes)), scenes))
    for check in CHECKS:
        attempt(check.__name__, check)
    return faults


def main():
    names = {scene.__name__: scene for scene in WEIGHTS}
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("scenes", type=int, nargs="?", default=300, help="each has a launch or more")
    parser.add_argument("at_once", type=int, nargs="?", default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=float, default=0.2, help="the share of scenes in which something is killed")
    parser.add_argument("--only", nargs="+", choices=names, default=list(names))
    parser.add_argument("--directory", default="/var/tmp", help="where to make the machine")
    given = parser.parse_args()
    kinds = [names[name] for name in given.only]
    scenes = random.Random(given.seed).choices(kinds, [WEIGHTS[each] for each in kinds], k=given.scenes)

    root = Path(tempfile.mkdtemp(prefix="soak-", dir=given.directory))
    root.chmod(0o755)
    if STARTED_BY_ROOT:
        Account(root).move_home(root / "machine/home")
    began = time.monotonic()
    with as_ordinary_user():
        machine = lived_in.move_in(Machine(root / "machine"), lived_in.fill(Machine(root / "template")))
        faults = soak(run := Run(machine, given.kills), scenes, given.at_once, given.seed)
    counts = ", ".join(f"{count} {name}" for name, count in sorted((+run.counts).items()))
    print(f"{len(machine.audit('launch'))} launches in {time.monotonic() - began:.0f} s: {counts}")
    if faults:
        sys.exit(f"{len(faults)} faults; the machine is in {root}")
    with contextlib.suppress(OSError):
        remove_tree(root)


if __name__ == "__main__":
    main()
