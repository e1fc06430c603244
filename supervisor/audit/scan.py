"""Reading a long log on several cores: parsing is nearly all of the time, and holds the interpreter's lock."""

import contextlib
import itertools
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, TypeVar

from policies.errors import Failure
from policies.world import World
from supervisor.audit.logs import Cursor, Log, logs
from supervisor.audit.reader import MOST_NAMED, DamagedLines, Filter, RecordLine, read

T = TypeVar("T")
R = TypeVar("R")

PIECE_BYTES = 2 << 20
_MOST_WORKERS = 4


class _DamageInPiece(DamagedLines):
    """Holds damaged lines until the lines before their piece have been counted."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[int] = []

    def note(self, log: Log, line: int) -> None:
        self.count += 1
        if self.count <= MOST_NAMED + 1:
            self.lines.append(line)


def scan(
    world: World,
    wanted: Filter,
    damage: DamagedLines,
    summarize: Callable[[Iterator[RecordLine]], R],
    *,
    skip_steps: bool = False,
) -> Iterator[R]:
    """Summarize the matching records of each piece of the log, in order. It forks, which is unsafe with threads."""

    def work(piece: tuple[Log, int]) -> tuple[R, int, _DamageInPiece]:
        log, start = piece
        cursor, found = Cursor(start), _DamageInPiece()
        return summarize(read(log, cursor, wanted, found, skip_steps=skip_steps)), cursor.line, found

    pieces = [piece for log in filter(wanted.may_be_in, logs(world)) for piece in log.pieces(PIECE_BYTES)]
    workers = min(_MOST_WORKERS, os.cpu_count() or 1, sum(log.size - start for log, start in pieces) // PIECE_BYTES)
    results = _forked_map(work, pieces, workers) if workers > 1 else map(work, pieces)
    lines_before = 0
    for (log, start), (result, lines, found) in zip(pieces, results, strict=True):
        lines_before = lines_before if start else 0
        for line in found.lines:
            damage.note(log, lines_before + line)
        damage.count += found.count - len(found.lines)
        lines_before += lines
        yield result


def _forked_map(work: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Map in forked workers, in order. Each has a pipe: it waits while that is full, and ends when that is closed.

    A process pool needs a writable /dev/shm, runs ahead of a slow reader and outlives a killed one.
    """
    pids: list[int] = []
    pipes: list[BinaryIO] = []
    try:
        for number in range(workers):
            readable, writable = os.pipe()
            pipes.append(os.fdopen(readable, "rb"))
            with os.fdopen(writable, "wb") as out:
                if not (pid := os.fork()):
                    try:
                        for pipe in pipes:
                            pipe.close()
                        _serve(work, items[number::workers], out)
                    finally:
                        os._exit(0)
            pids.append(pid)
        for pipe in itertools.islice(itertools.cycle(pipes), len(items)):
            try:
                result = pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError):
                raise Failure("a process that was reading the log was killed; try again") from None
            if isinstance(result, Exception):
                raise result
            yield result
    finally:
        for pipe in pipes:
            pipe.close()
        for pid in pids:
            with contextlib.suppress(ChildProcessError):  # the caller ignores SIGCHLD
                os.waitpid(pid, 0)


def _serve(work: Callable[[T], R], items: Sequence[T], out: BinaryIO) -> None:
    for item in items:
        try:
            result: R | Exception = work(item)
        except Exception as error:
            result = error
        pickle.dump(result, out)
        out.flush()
