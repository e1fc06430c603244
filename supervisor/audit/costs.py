"""Adding up what seats have cost, from their records."""

import time
from collections import defaultdict
from dataclasses import dataclass

from supervisor.audit.reader import Filter
from supervisor.base.record_lookup import all_records, tokens_in


@dataclass(slots=True)
class Cost:
    seats: int = 0
    """Those that used a model."""
    tokens: int = 0
    dollars: float = 0
    """Of the seats whose cost is known."""
    unknown: int = 0
    """How many seats used a model that has no price."""


def costs_of(state: str, wanted: Filter) -> dict[str, dict[str, Cost]]:
    """By `role`, `repository` and `day`, and the `total`. A seat counts on the local day on which it began."""
    costs: dict[str, dict[str, Cost]] = {name: defaultdict(Cost) for name in ("role", "repository", "day", "total")}
    if wanted.degraded or (wanted.events and not {"launch", "exit"} & set(wanted.events)):
        return costs
    since = wanted.since.timestamp() if wanted.since else 0
    until = wanted.until.timestamp() if wanted.until else float("inf")
    for record in all_records(state):
        if (
            record["tokens"]
            and since <= record["began"] < until
            and record["role"] in (wanted.roles or [record["role"]])
        ):
            day = time.strftime("%Y-%m-%d", time.localtime(record["began"]))
            for group, key in zip(costs.values(), (record["role"] or "-", record["repository"], day, ""), strict=True):
                cost = group[key]
                cost.seats += 1
                cost.tokens += tokens_in(record)
                cost.dollars = round(cost.dollars + (record["dollars"] or 0), 9)
                cost.unknown += record["dollars"] is None
    return costs
