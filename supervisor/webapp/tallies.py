"""The sums behind the charts, for each owner and for the whole org.

They are kept by the quarter of an hour, at which every time zone's days begin. Those by name are also kept by the UTC
day, so that a long period reads few rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

from supervisor.webapp.accounts import User
from supervisor.webapp.database import Database
from supervisor.webapp.seat_problems import Counted

EVERYBODY = ""
QUARTER, DAY = 900, 86400
_ADDED = "DO UPDATE SET amount = amount + excluded.amount"


class Tallies:
    """What one report adds."""

    def __init__(self, owner: User | None) -> None:
        self._owners = (EVERYBODY, owner.id) if owner else (EVERYBODY,)
        self._totals: dict[tuple[str, int], float] = defaultdict(float)
        self._named: dict[tuple[str, int, int, str], float] = defaultdict(float)

    def add(self, kind: Counted, name: str, amount: float, when: float) -> None:
        self._totals[kind, int(when // QUARTER * QUARTER)] += amount
        for span in (QUARTER, DAY):
            self._named[kind, span, int(when // span * span), name] += amount

    def store(self, database: Database) -> None:
        total = f"INSERT INTO totals VALUES (?, ?, ?, ?) ON CONFLICT (owner, kind, start) {_ADDED}"
        named = f"INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (owner, kind, span, start, name) {_ADDED}"
        for owner in self._owners:
            for statement, sums in ((total, self._totals), (named, self._named)):
                for key, amount in sums.items():
                    database.run(statement, owner, *key, amount)


def between(database: Database, owner: str, kind: Counted, edges: Sequence[float]) -> list[float]:
    """The sum between each of the times and the next."""
    query = "SELECT total(amount) FROM totals WHERE owner = ? AND kind = ? AND start >= ? AND start < ?"
    return [database.run(query, owner, kind, start, end)[0][0] for start, end in pairwise(edges)]


def by_name(database: Database, owner: str, kind: Counted, since: float, most: int) -> list[tuple[str, float]]:
    """The names with the largest sums."""
    part = "SELECT name, amount FROM tallies WHERE owner = ?1 AND kind = ?2 AND span"
    query = f"""
        SELECT name, total(amount) AS sum
        FROM ({part} = {QUARTER} AND start >= ?3 AND start < ?4 UNION ALL {part} = {DAY} AND start >= ?4)
        GROUP BY name ORDER BY sum DESC, name LIMIT ?5
    """
    return database.run(query, owner, kind, since, -(-since // DAY) * DAY, most)


def forget_before(database: Database, owner: str, oldest: float) -> None:
    older = f"owner = ? AND kind IN {get_args(Counted)} AND start < ?"
    with database.transaction():
        database.run(f"DELETE FROM totals WHERE {older}", owner, oldest)
        database.run(f"DELETE FROM tallies WHERE span IN ({QUARTER}, {DAY}) AND {older}", owner, oldest)
