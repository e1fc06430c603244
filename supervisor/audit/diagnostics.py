"""A launch's diagnostics: what its planner, keeper and proxy have to say to someone who is looking for a fault."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from supervisor.storage.atomic import make_private_directory

if TYPE_CHECKING:
    from structlog.typing import EventDict, FilteringBoundLogger

FOLDER = "diagnostics"
MAX_FILE_BYTES = 128 << 10
MAX_FOLDER_BYTES = 16 << 20
_BLOCK_BYTES = 4096
_MAX_VALUE_CHARACTERS = 4000


def files_of(state: Path, launch_id: str) -> tuple[Path, Path]:
    """The older lines and the newer ones."""
    return state / FOLDER / f"{launch_id}.old.jsonl", state / FOLDER / f"{launch_id}.jsonl"


def logger(state: Path, launch_id: str, part: str) -> "FilteringBoundLogger":
    """Never give it a secret or a prompt. A traceback is logged without its variables."""
    import structlog  # reading and collecting do without it

    processors: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", utc=True),
        structlog.processors.format_exc_info,
        _shorten,
        structlog.processors.JSONRenderer(default=str),
    ]
    log = structlog.wrap_logger(_BoundedFile(*files_of(state, launch_id)), processors)
    return cast("FilteringBoundLogger", log.bind(launch_id=launch_id, part=part))


def read(state: Path, launch_id: str) -> list[dict[str, Any]]:
    """A launch's entries, oldest first. A line that a full disk cut short is skipped."""
    entries = []
    for path in files_of(state, launch_id):
        with contextlib.suppress(OSError):
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict)]


def as_lines(entry: dict[str, Any]) -> list[str]:
    fields = {name: value for name, value in entry.items() if name != "launch_id"}
    head = [str(fields.pop(name, "-")) for name in ("timestamp", "level", "part", "event")]
    traceback = [f"    {line}" for line in str(fields.pop("exception", "")).splitlines()]
    return ["  ".join([*head, *(f"{name}={value}" for name, value in fields.items())]), *traceback]


def surplus(state: Path) -> Iterator[Path]:
    """The oldest files, as far as the folder is over its size."""
    statuses = {}
    for path in (state / FOLDER).glob("*.jsonl"):
        with contextlib.suppress(OSError):
            statuses[path] = path.lstat()
    room = MAX_FOLDER_BYTES
    for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
        room -= max(statuses[path].st_size, _BLOCK_BYTES)
        if room < 0:
            yield path


def _shorten(_: object, __: str, event: "EventDict") -> "EventDict":
    """Keep the end of a long text, where a traceback has its cause."""
    return {key: value[-_MAX_VALUE_CHARACTERS:] if isinstance(value, str) else value for key, value in event.items()}


class _BoundedFile:
    """Appends whole lines from any number of processes, and keeps only the last two files' worth."""

    def __init__(self, older: Path, newer: Path) -> None:
        self._older = older
        self._newer = newer

    def msg(self, line: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not turn a diagnosis into a fault
            if not self._newer.parent.parent.is_dir():
                return
            make_private_directory(self._newer.parent)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(self._newer, flags, 0o600), "ab", buffering=0) as file:
                file.write(f"{line}\n".encode())
                if file.tell() > MAX_FILE_BYTES:
                    self._newer.replace(self._older)

    debug = info = warning = error = critical = msg
