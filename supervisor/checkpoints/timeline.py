"""When something changed between a checkpoint and now: while the seat or an undo was at work, or afterwards."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from supervisor.checkpoints.history import History
from supervisor.checkpoints.store import Store
from supervisor.checkpoints.trees import CheckpointTree, differences

if TYPE_CHECKING:
    from supervisor.checkpoints.history import Checkpoint


class Timeline:
    def __init__(self, store: Store, history: History, start: "Checkpoint", now: str) -> None:
        self.plan = history.plan
        self.starts_midway = start["kind"] == "periodic"
        """If so, `old` can hold what the keeper set aside later."""
        trees: dict[str, CheckpointTree] = {}
        points = [each for each in history.checkpoints if each["number"] >= start["number"]]
        listings = [*(each["listing"] for each in points), now]
        self.trees = [trees.get(each) or trees.setdefault(each, CheckpointTree(store, each)) for each in listings]
        self.old, self.new = self.trees[0], self.trees[-1]
        self.launch = CheckpointTree(store, history.checkpoints[0]["listing"])
        self._spans: list[tuple[bool, CheckpointTree, CheckpointTree]] = []
        for point, first, last in zip(points, self.trees, self.trees[1:], strict=False):
            is_later = _begins_others_work(history, point)
            if self._spans and self._spans[-1][0] == is_later:
                first = self._spans.pop()[1]
            self._spans.append((is_later, first, last))

    @property
    def seats_last(self) -> CheckpointTree:
        """The workspace as the seat, or the last undo, left it."""
        return next((last for is_later, _, last in reversed(self._spans) if not is_later), self.old)

    @cached_property
    def by_seat(self) -> set[str]:
        """The paths that changed while the seat ran, or by an undo."""
        return {path for is_later, *trees in self._spans if not is_later for path in differences(*trees)}

    @cached_property
    def later(self) -> set[str]:
        """The paths that somebody else changed after it ended."""
        return {path for is_later, *trees in self._spans if is_later for path in differences(*trees)}

    def who_changed(self, value_in: Callable[[CheckpointTree], object]) -> tuple[bool, bool]:
        """Whether the seat did, and whether somebody did later."""
        changed = {is_later for is_later, first, last in self._spans if value_in(first) != value_in(last)}
        return False in changed, True in changed


def _begins_others_work(history: History, point: "Checkpoint") -> bool:
    if point["kind"] == "before undo":
        return False
    if end := history.exit:
        return point["number"] >= end["number"]
    return point["kind"] == "after undo" and not history.is_running  # its keeper was killed
