"""Taking a running seat from one view to another, part by part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from policies.errors import Failure
from supervisor.sandbox.bubblewrap import differences, mounts, showing
from supervisor.sandbox.bubblewrap.differences import View

if TYPE_CHECKING:
    from supervisor.base.live_record import Changed
    from supervisor.base.plans import Protection


class Remounting:
    def __init__(self, namespace: int, changed: "Changed", named: str | None, mount_points: tuple[str, ...]) -> None:
        """It notes in `changed` what it makes. `named` is the real path that the user's word means, if any.

        If that is emptied it gets the `mount_points`, without which a harness's own sandbox could not start.
        """
        self._mount_points = mount_points
        self._namespace = namespace
        self._changed = changed
        self._named = named

    def widen(self, old: View, new: View) -> None:
        """All or nothing, or the seat would have something that no record lists and that cannot be revoked."""
        tops, opened = differences.tops_that_differ(old, new, self._changed["emptied"]), []
        with _placeholders(old, new) as added:
            try:
                for top in tops:
                    if self._show(top, old, new):
                        opened.append(top)
                    elif str(top) == self._named:
                        raise Failure(f"{top} was replaced while it was being opened; look at it, and try again")
                self._finish(added, tops, old, new)
            except Failure:
                for top in opened:
                    self._show(top, new, old)
                raise

    def narrow(self, old: View, new: View) -> None:
        """As much as possible."""
        tops, failures = differences.tops_that_differ(old, new, self._changed["emptied"]), []
        with _placeholders(old, new) as added:
            for top in tops:
                try:
                    self._show(top, old, new)
                except Failure as failure:
                    failures.append(failure)
            self._finish(added, tops, old, new)
        if failures:
            raise Failure(f"it may still be open, so end the seat ({failures[0]})")

    def protect(self, old: View, new: View) -> None:
        """For a nested seat, which gets its parent's mounts by itself. It named its own namespace, so we open none."""
        with _placeholders(old, new) as added:
            showing.add(self._namespace, added, {})

    def _show(self, top: Path, old: View, new: View) -> bool:
        part = differences.part_at(top, old, new)
        if str(top) == self._named and part["mounts"][0]["kind"] == "empty":
            taken = {each["path"] for each in part["mounts"]}
            places = [path for name in self._mount_points if (path := f"{top}/{name}") not in taken]
            part["mounts"] += [{"kind": "empty", "path": path, "source": ""} for path in places]
        if (made := showing.show(self._namespace, part)) is None:
            return False
        still_empty = [each for each in self._changed["emptied"] if not Path(each).is_relative_to(top)]
        self._changed["emptied"] = [*still_empty, *(each["path"] for each in part["mounts"] if each["kind"] == "empty")]
        self._changed["made"] = [*self._changed["made"], *made]
        return True

    def _finish(self, added: "list[Protection]", tops: list[Path], old: View, new: View) -> None:
        elsewhere = [each for each in added if not any(map(Path(each["path"]).is_relative_to, tops))]
        made = showing.add(self._namespace, elsewhere, differences.new_links(old, new))
        self._changed["made"] = [*self._changed["made"], *made]


@contextlib.contextmanager
def _placeholders(old: View, new: View) -> "Iterator[list[Protection]]":
    """Yields the protections that are new, with something for each to cover. The idle loop takes their locks over."""
    added = differences.added_protections(old.spec, new.spec)
    locks = mounts.hold_placeholders(added)
    try:
        mounts.make_placeholders(added)
        yield added
    finally:
        for lock in locks:
            os.close(lock)
