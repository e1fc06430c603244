"""Run the benchmarks: python -m benchmarks [--check] [SUITE...]"""

import argparse
import importlib
import itertools
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.bench import Bench, Row
from benchmarks.launch import role_row
from tests.rig.ordinary import STARTED_BY_ROOT, Account, as_ordinary_user, hand_over

BUDGET_MILLISECONDS = 250
SUITES = [name for _, name, _ in pkgutil.iter_modules(benchmarks.__path__) if name not in ("__main__", "bench")]


def within_budget(bench):
    row = role_row(bench)
    row.rounds = 20
    milliseconds, _ = row.measure()
    print(f"A warm launch takes {milliseconds:.1f} ms of its {BUDGET_MILLISECONDS} ms budget.")
    return milliseconds <= BUDGET_MILLISECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--check", action="store_true", help="fail if a row misses its target")
    parser.add_argument("--budget", action="store_true", help="only check that a warm launch is inside its budget")
    parser.add_argument("--first", type=int, help="stop each suite after this many rows")
    parser.add_argument("--rounds", type=int, help="run each row this often, to see quickly that it works")
    parser.add_argument("--python", default=os.path.realpath(sys.executable), help="the interpreter to install on")
    parser.add_argument("--installer", choices=["uv", "pip"], default="uv")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    # Not in /tmp: a seat has its own, so a home and an install there would cost mounts that no user pays for.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as root:
        bench = Bench(Path(root), options.python, options.installer)
        suites = [importlib.import_module(f"benchmarks.{name}") for name in options.suites or SUITES]
        if STARTED_BY_ROOT:
            bench.root.chmod(0o755)
            Account(bench.root)
            hand_over(bench.root)
        with as_ordinary_user():
            if options.budget:
                return not within_budget(bench)
            met = []
            for row in (row for suite in suites for row in itertools.islice(suite.rows(bench), options.first)):
                if options.rounds and isinstance(row, Row):
                    row.rounds = options.rounds
                met.append(row.report())
    return options.check and not all(met)


if __name__ == "__main__":
    sys.exit(int(main()))
