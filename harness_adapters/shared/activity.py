"""What the readers of all harnesses' activity share. They run often, so they import only the standard library.

A harness's `activity` module has one function, `read(session, tally)`. It adds to the tally what the harness has
published since the last call. The seat can write all of that, so any value may be of any type and size.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import sqlite3

Turn = Literal["working", "waiting", "idle"]
MAX_REPORT = 64_000
_MAX_LINE = 200
_MAX_DENIED = 100
_MAX_REMEMBERED = 200
_MAX_MILLISECONDS = 10**14
_MAX_TOKENS = 10**9
_TELLING_ARGUMENTS = ("command", "cmd", "file_path", "filePath", "path", "pattern", "url", "query", "description")


class Usage(NamedTuple):
    """The tokens of one request to a model. The counts do not overlap, but for `hour_cache_write`."""

    model: str
    provider: str
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    hour_cache_write: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    speed: str = ""
    """`fast` costs more."""


class Files(Protocol):
    """What the seat can write, by the paths that it knows. Anything else seems to be absent.

    A reader is called again once anything that it has looked at changes.
    """

    def modified(self, folder: str) -> dict[str, float]:
        """When each entry of a folder was last written."""

    def start_of(self, path: str, size: int) -> bytes: ...

    def line_before(self, path: str, offset: int) -> bytes:
        """The line that ends there. Of a very long one, its end."""

    def new_lines(self, path: str) -> Iterator[bytes]:
        """The whole lines that no earlier call has given. A very long one is left out."""

    def database(self, path: str) -> "AbstractContextManager[sqlite3.Connection | None]": ...


class Processes(Protocol):
    """The seat's. Once it has ended there are none."""

    def near(self) -> list[int]:
        """The seat's own process and those just beneath it, one of which is the harness."""

    def open_files(self) -> list[str]:
        """Those that the near processes have open."""

    def written_up_to(self, name: str) -> list[int] | None:
        """Where the near processes' last writes to files of this name ended. None if that cannot be told."""

    def may_be_asking(self, moment: float) -> bool:
        """Whether a tool call that was made then is held up by a question. The reader will be called again.

        No process has begun since, and the harness takes single keys from its terminal, if it has one.
        """


class Session(NamedTuple):
    """One run of a harness."""

    env: Mapping[str, str]
    cwd: str
    pid: int
    began: float
    has_ended: bool
    files: Files
    processes: Processes
    claim: Callable[[str, float], bool]
    """Take something, such as a conversation, for this seat's. False if a seat that ran since that time has it."""
    first_own_second: Callable[[], int]
    """The whole second in which it began, or the next if an earlier seat of this workspace ended in that one."""
    has_rival: Callable[[], bool]
    """Whether another seat of this harness runs in this workspace, and its conversation is not known yet."""


@dataclass
class Tally:
    """What is known so far. It is stored as JSON between a reader's calls."""

    turn: Turn | None = None
    last_activity: float | None = None
    activity: str | None = None
    error: str | None = None
    report: str | None = None
    conversation: str | None = None
    denied: dict[str, str] = field(default_factory=dict)
    own: dict[str, Any] = field(default_factory=dict)
    """For the reader alone."""
    calls: dict[str, str] = field(default_factory=dict)
    """The latest tool calls, by id."""
    repeats: int = 0
    requests: dict[str, list[Any]] = field(default_factory=dict)
    """The latest requests' usage, by id."""
    uncounted: list[tuple[int, Usage]] = field(default_factory=list)
    """Usage to add (1) or to take back (-1). The caller empties it."""

    def saw(self, at: float, turn: Turn | None = None, activity: str | None = None) -> None:
        self.last_activity = max(at, self.last_activity or 0)
        self.turn, self.activity = turn or self.turn, one_line(activity) or self.activity

    def prompted(self, at: float) -> None:
        self.error, self.repeats = None, 0
        self.saw(at, "working", "got a message")

    def said(self, at: float, text: object) -> None:
        if isinstance(text, str) and (text := text.strip()):
            self.error, self.report = None, text[:MAX_REPORT]
            self.saw(at, None, text)

    def failed(self, at: float, text: object) -> None:
        self.error = one_line(text) or "the harness reported an error"
        self.saw(at, "idle", self.error)

    def called(self, at: float, call_id: object, tool: object, arguments: object) -> None:
        """A call that is told of again counts once."""
        if (key := one_line(call_id)) in self.calls:
            return
        telling = next((part(arguments).get(name) for name in _TELLING_ARGUMENTS if part(arguments).get(name)), None)
        call = one_line(": ".join(filter(None, (one_line(tool), one_line(telling)))))
        self.repeats = self.repeats + 1 if call == next(reversed(self.calls.values()), None) else 1
        _remember(self.calls, key, call)
        self.error = None
        self.saw(at, "working", self.loop() or call)

    def loop(self) -> str | None:
        """The latest call, if the harness keeps repeating it."""
        return f"{self.repeats} times in a row, {next(reversed(self.calls.values()))}" if self.repeats > 2 else None

    def asked(self, at: float, call_id: object = None) -> None:
        """The harness waits for an answer about this call, or else its latest."""
        call = self.calls.get(one_line(call_id)) or next(reversed(self.calls.values()), "a question")
        self.saw(at, "waiting", f"asks about {call}")

    def answered(self, at: float) -> None:
        """A tool has begun or ended, so nothing is being asked."""
        self.saw(at, "working", next(reversed(self.calls.values()), None) if self.turn == "waiting" else None)

    def was_denied(self, call_id: object) -> None:
        if len(self.denied) < _MAX_DENIED:
            self.denied[one_line(call_id)] = self.calls.get(one_line(call_id), "a tool call")

    def used(self, request_id: object, usage: Usage) -> None:
        """A later usage of one request replaces the earlier."""
        key = one_line(request_id)
        if (earlier := self.requests.get(key)) != list(usage) and any(usage[2:6]):
            self.uncounted += [(-1, Usage(*earlier))] if earlier else []
            self.uncounted.append((1, usage))
            _remember(self.requests, key, list(usage))


def _remember(latest: dict[str, Any], key: str, value: object) -> None:
    latest[key] = value
    if len(latest) > _MAX_REMEMBERED:
        del latest[next(iter(latest))]


def one_line(text: object) -> str:
    return " ".join(text[: 4 * _MAX_LINE].split())[:_MAX_LINE] if isinstance(text, str) else ""


def part(data: object, *keys: str) -> dict[str, Any]:
    """The object beneath `keys`; empty if there is anything else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def parts(data: object) -> list[dict[str, Any]]:
    return [each for each in data if isinstance(each, dict)] if isinstance(data, list) else []


def text_in(blocks: object) -> str:
    return "".join(each["text"] for each in parts(blocks) if isinstance(each.get("text"), str))


def token_count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value <= _MAX_TOKENS else 0


def seconds_of(value: object) -> float:
    """Seconds since 1970, from an ISO time or from milliseconds. 0 for anything else."""
    if isinstance(value, int | float):
        return value / 1000 if 0 < value < _MAX_MILLISECONDS else 0
    try:
        return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else 0
    except (ValueError, OverflowError):
        return 0
