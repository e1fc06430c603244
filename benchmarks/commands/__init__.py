"""Every command that no other suite times: on a realistic input, and on ten times as much of what it grows with."""

import re
from contextlib import ExitStack

from benchmarks.bench import Row
from benchmarks.commands.runs import Case, Runs, after_a_tab
from benchmarks.commands.scenes import SCENES, skills

GROWTH, TARGET, ROUNDS = 10, 12, 3
TIMED_ELSEWHERE = {
    **dict.fromkeys(("dispatch", "wait", "logs", "send", "stop"), "the dispatch suite"),
    "attach": "it shows what `logs` prints, for as long as the user stays",
    "join": "it is one pull and one init, and waits for the network",
    "web": "it is one request to the server",
    "audit": "the audit suite",
    "changes": "the checkpoints suite",
    "undo": "the checkpoints suite",
    "allow": "the grants suite",
    "config build": "the config suite",
    "audit summary": "the audit suite",
    "audit show": "the audit suite",
}
# These grow with nothing, or little, and someone waits on each: the most that they may take, over the floor.
INSTANT = {
    Case("version", "."): 1.5,
    Case("statusline", "Engineer"): 2.5,
    Case("whoami", "skill-{last}"): 2.5,
    Case("--help", "statusline"): 7,
    Case("config --help", "explain"): 7,
    Case("completion bash", "_acompose_completion"): 7,
    Case("TAB ''", "engineer", how=after_a_tab): 7,
    Case("TAB config ''", "explain", how=after_a_tab): 7,
}


def staged(bench, scene, n, stack):
    machine = bench.machine()
    return machine, {"n": n, "last": n - 1, **(scene(machine, n, stack) or {})}


def title(case):
    """Its words, less the values."""
    return re.match(r".+?(?= \S*[{/.]| --(role|harness)| engineer| python| proposal_| --endpoint|$)", case.words)[0]


def rows(bench):
    with ExitStack() as stack:
        machine, values = staged(bench, skills, 100, stack)
        for case, target in INSTANT.items():
            yield Row(case.words, Runs(machine, case, values), bench.floor(machine), "floor", target, rounds=10)
    for (scene, n), cases in SCENES.items():
        with ExitStack() as stack:
            sides = [staged(bench, scene, size, stack) for size in (n * GROWTH, n)]
            for case in cases:
                large, small = (Runs(machine, case, values) for machine, values in sides)
                name = f"{title(case)}, {n * GROWTH:,} {scene.__name__}"
                yield Row(name, large, small, f"{n:,}", TARGET, rounds=ROUNDS)
