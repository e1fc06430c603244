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
    """`summarize` of the matching records in each piece of the log, in order. It forks: not for a threaded program."""

    def work(piece: tuple[Log, int]) -> tuple[R, int, list[int], int]:
        cursor, found = Cursor(piece[1]), _DamageInPiece()
        return (
            summarize(read(piece[0], cursor, wanted, found, skip_steps=skip_steps)),
            cursor.line,
            found.lines,
            found.count,
        )

    pieces = [piece for log in filter(wanted.may_be_in, logs(world)) for piece in log.pieces(PIECE_BYTES)]
    workers = min(_MOST_WORKERS, os.cpu_count() or 1, sum(log.size - start for log, start in pieces) // PIECE_BYTES)
    results = _forked_map(work, pieces, workers) if workers > 1 else map(work, pieces)
    before = 0
    for (log, start), (result, lines, damaged, damaged_count) in zip(pieces, results, strict=True):
        before = before if start else 0
        for line in damaged:
            damage.note(log, before + line)
        damage.count += damaged_count - len(damaged)
        before += lines
        yield result


def _forked_map(work: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Not a process pool, which needs a writable /dev/shm, runs ahead of a slow reader and outlives a killed one.

    Each worker has a pipe: it waits while that is full, and ends when that is closed.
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
