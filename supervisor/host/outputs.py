"""The files that convergence writes in the state directory, and the report of one run."""

import contextlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from policies.roles.composition import Content
from policies.world import World, abbreviate
from supervisor.base.system import digest
from supervisor.base.terminal import say
from supervisor.storage.atomic import make_private_directory, write_file
from supervisor.storage.state import read_object


@dataclass
class Report:
    warnings: list[str] = field(default_factory=list)
    """Those that last until an input changes. A file of the user's that moves is announced at once instead."""
    lines: list[str] = field(default_factory=list)
    """Every source, output and link, for `--verbose`."""
    changes: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """The warnings that are about a configured file which is not there."""


def read_record(world: World, name: str) -> dict[str, Any]:
    return read_object(world, world.state / name)


def write_record(world: World, name: str, record: object) -> None:
    write_file(world.state / name, json.dumps(record, indent=2) + "\n")


class Outputs:
    """Writes one run's files. Their old contents are no input of the plan, but their new contents are."""

    LEDGER = "converged.json"

    def __init__(self, world: World, *, reapply: bool, dry_run: bool) -> None:
        self.world = world
        self.disk = world.unrecorded()
        self.reapply = reapply
        self.dry_run = dry_run
        self.report = Report()
        known = read_record(self.disk, self.LEDGER)
        self._known = {name: value for name, value in known.items() if isinstance(value, str)}
        self._written: dict[str, str] = {}
        self._saved: list[str] = []

    def short(self, path: Path) -> str:
        return abbreviate(self.world, path)

    def change(self, what: str) -> bool:
        """Note a change, and say whether to make it."""
        self.report.changes.append(what)
        return not self.dry_run

    def put(self, path: Path, content: str | Content) -> None:
        # A cascade can hold the text of a file that only its owner could read.
        data, mode = (os.fsencode(content), 0o600) if isinstance(content, str) else content
        name = str(path.relative_to(self.world.state))
        old = self.disk.read(path, max(len(data), 1 << 28))
        if (old != data or self.reapply) and self.change(f"write {self.short(path)}"):
            if old is not None and old != data and digest(old) != self._known.get(name):
                self.save_aside(path, old)
            write_file(path, data, mode if old is None else None)
        self._written[name] = digest(data)
        self.world.wrote(path, data)

    def save_aside(self, path: Path, data: bytes) -> None:
        saved = make_private_directory(self.world.state / "saved") / f"{path.stem}.{digest(data)[:12]}{path.suffix}"
        write_file(saved, data, 0o600)
        self._saved.append(f"{self.short(path)} is generated, and held other text; that is now in {self.short(saved)}")

    def finish(self) -> None:
        """Remove what an earlier run wrote and this one did not."""
        for name in sorted(self._known.keys() - self._written.keys()):
            path = Path(os.path.normpath(self.world.state / name))
            old = self.disk.read(path) if path.is_relative_to(self.world.state) else None
            if old is not None and self.change(f"remove {self.short(path)}"):
                if digest(old) != self._known[name]:
                    self.save_aside(path, old)
                path.unlink()
                with contextlib.suppress(OSError):
                    os.removedirs(path.parent)  # stops at the state directory, which holds the ledger
        if self._written != self._known and not self.dry_run:
            write_record(self.world, self.LEDGER, self._written)
        if self._saved:
            others = len(self._saved) - 1
            say(self._saved[-1] + (f", beside that of {others} more" if others else ""))
