"""Carrying a repository's conversations, their rows in Codex's list, and prompt history. See `shared.carrying`.

A conversation is its rollout file. Codex rebuilds from it what its other databases hold.
"""

import contextlib
import hashlib
import re
import sqlite3
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness_adapters.shared.carried_files import Mark, Pair, Side, parsed
from harness_adapters.shared.carrying import Carry, database

OWN = "own"
"""The store's folder for databases and single files."""
ROLLOUTS = ("sessions", "archived_sessions")
IMAGES = "generated_images"
LOGS = {"history.jsonl": "session_id", "session_index.jsonl": "id"}
"""Each with the key that names a line's conversation."""
_ROLLOUT = re.compile(
    r"(?:sessions/\d+/\d+/\d+|archived_sessions)/rollout-[\dT-]{19}-(?P<id>[\da-f-]{36})[\w-]*\.jsonl(?:\.zst)?"
)
_FIRST_BYTES = 1 << 20
# These refer to tables that span projects.
_NOT_CARRIED = ("thread_section_id", "section_position", "section_entered_at_ms", "project_id")
Row = dict[str, Any]
Rollouts = dict[str, tuple[str, Mark]]
"""The path and mark of each, by file name."""


def watched(job: Carry) -> list[Path]:
    real, own = job.places["real"], job.places["own"]
    lists = [path for folder in (job.places["databases"], own / OWN) for path in _lists(folder)]
    return [
        *(each for path in lists for each in (path, Path(f"{path}-wal"))),
        *(folder / name for folder in (real, own / OWN) for name in LOGS),
        *(side / name for side in (real, own) for name in ROLLOUTS),
    ]


def _lists(folder: Path) -> list[Path]:
    """The databases that list conversations, the newest version last."""
    found = [path for path in folder.glob("state_*.sqlite") if path.is_file() and not path.is_symlink()]
    return sorted(found, key=lambda path: (len(path.name), path.name))


def carry(job: Carry) -> None:
    with Pair(job.places["real"], job.places["own"]) as pair:
        listed = {row["id"]: row["cwd"] for path in _lists(job.places["databases"]) for row in _places(path)}
        paths = _carry_rollouts(job, pair, listed)
        for name, key in LOGS.items():
            pair.carry_lines(name, f"{OWN}/{name}", partial(_is_about, paths, key))
        for thread in sorted(paths.keys() & {*pair.real.names(IMAGES), *pair.own.names(IMAGES)}):
            pair.carry_folder(f"{IMAGES}/{thread}")
        for own in _lists(job.places["own"] / OWN):
            real = job.places["databases"] / own.name
            _carry_rows(job, pair, real if real in _lists(real.parent) else None, own, paths)


def _is_about(threads: dict[str, str], key: str, line: bytes) -> bool:
    return str(parsed(line).get(key)) in threads


def _rollouts(side: Side) -> Rollouts:
    found = {path: mark for folder in ROLLOUTS for path, mark in side.files(folder).items()}
    return {path.rpartition("/")[2]: (path, mark) for path, mark in found.items() if _ROLLOUT.fullmatch(path)}


def _thread_of(path: str) -> str:
    found = _ROLLOUT.fullmatch(path)
    assert found
    return found["id"]


def _carry_rollouts(job: Carry, pair: Pair, listed: dict[str, object]) -> dict[str, str]:
    """Returns the path of each of this repository's conversations that the real directory now has, by id."""
    real, own, began_in = _rollouts(pair.real), _rollouts(pair.own), pair.noted("began in")
    is_ours = cache(job.is_ours)
    others = {thread for thread, cwd in listed.items() if not is_ours(str(cwd))}
    for name, (path, _) in real.items():
        if name not in began_in and (cwd := _first_payload(pair.real.read(path, _FIRST_BYTES) or b"").get("cwd")):
            began_in[name] = str(cwd)
        if not is_ours(began_in.get(name) or str(listed.get(_thread_of(path)))):  # a compressed one cannot be read
            others.add(_thread_of(path))

    for name, (path, _) in sorted((own | real).items()):
        if (thread := _thread_of(path)) in others:
            continue
        if name in real and name in own and path != own[name][0]:
            path = _follow_move(pair, path, own[name][0])
        marks = [side[name][1] if name in side else None for side in (real, own)]
        pair.carry_file(path, marks[0], marks[1], partial(_is_held_here, job, thread))
    paths = [path for _, (path, _) in sorted(_rollouts(pair.real).items())]
    return {_thread_of(path): path for path in paths if _thread_of(path) not in others and path in pair.noted("files")}


def _follow_move(pair: Pair, real: str, own: str) -> str:
    """Archiving moves a conversation. Move the other side's too, and return where both now are."""
    noted = pair.noted("files")
    side, old, new = (pair.real, real, own) if real in noted else (pair.own, own, real)
    side.move(old, new)
    if old in noted:
        noted[new] = noted.pop(old)
    return new


def _payload(line: bytes) -> Row:
    payload = parsed(line).get("payload")
    return payload if isinstance(payload, dict) else {}


def _first_payload(rollout: bytes) -> Row:
    return _payload(rollout.partition(b"\n")[0])


def _is_held_here(job: Carry, thread: str, rollout: bytes) -> bool:
    """Whether it is this conversation, and Codex would list it under no other project."""
    first, payloads = _first_payload(rollout), [_payload(line) for line in rollout.split(b"\n")]
    tables = [*payloads, *(each.get("thread_settings") for each in payloads)]
    places = {str(each["cwd"]) for each in tables if isinstance(each, dict) and "cwd" in each}
    return first.get("id") == thread and "cwd" in first and all(map(job.is_ours, places))


def _has_list(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'threads'").fetchone())


def _places(path: Path) -> list[sqlite3.Row]:
    with database(path) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("SELECT id, cwd FROM threads").fetchall() if _has_list(connection) else []


def _row(connection: sqlite3.Connection, thread: str) -> Row | None:
    cursor = connection.execute("SELECT * FROM threads WHERE id = ?", (thread,))
    values = cursor.fetchone()
    return values and dict(zip((column[0] for column in cursor.description), values, strict=True))


def _carry_rows(job: Carry, pair: Pair, real_path: Path | None, own_path: Path, paths: dict[str, str]) -> None:
    """A list that Codex has yet to make needs nothing: it then fills it from the files."""
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(database(own_path, is_seats=True))
        real = real_path and stack.enter_context(database(real_path))
        if not _has_list(own):
            return
        noted = pair.noted(own_path.name)
        for thread in noted.keys() - paths.keys():
            if _row(own, thread) and not any(thread in name for name in _rollouts(pair.own)):
                own.execute("DELETE FROM threads WHERE id = ?", (thread,))
            del noted[thread]
        for thread, path in paths.items():
            # Codex records the path through a seat's home, which no other seat has.
            place = {"rollout_path": str(job.places["real"] / path)}
            if (seats := _row(own, thread)) and seats["rollout_path"] != place["rollout_path"]:
                _put(own, seats | place)
            if real and _has_list(real):
                _carry_row(job, real, own, thread, place, noted)


def _carry_row(
    job: Carry, real: sqlite3.Connection, own: sqlite3.Connection, thread: str, place: Row, noted: dict[str, Any]
) -> None:
    reals, seats = _row(real, thread), _row(own, thread)
    was_real, was_own = noted.get(thread, (None, None))
    if seats and not job.is_ours(seats["cwd"]):
        seats = None
    real_changed, own_changed = _digest(reals) != was_real, _digest(seats) != was_own
    if seats and (not reals or (own_changed and (not real_changed or _is_later(seats, reals)))):
        _put(real, seats | place)
    elif reals and (real_changed or own_changed):
        _put(own, reals | place)
    noted[thread] = [_digest(_row(real, thread)), _digest(_row(own, thread))]


def _is_later(row: Row, other: Row) -> bool:
    times = [each.get("updated_at_ms") or each.get("updated_at") for each in (row, other)]
    return isinstance(times[0], int) and isinstance(times[1], int) and times[0] > times[1]


def _digest(row: Row | None) -> str | None:
    return hashlib.sha256(ascii(row).encode()).hexdigest()[:16] if row else None


def _put(connection: sqlite3.Connection, row: Row) -> None:
    """Write the columns that this list has too. A value of another type would make Codex fail on the whole list."""
    table = connection.execute("PRAGMA table_info(threads)")
    kinds = {name: int if kind == "INTEGER" else str for _, name, kind, *_ in table}
    names = [name for name in kinds if name in row and name not in _NOT_CARRIED and name.isidentifier()]
    if all(isinstance(row[name], kinds[name] | None) for name in names):
        columns, changes = ", ".join(names), ", ".join(f"{name} = excluded.{name}" for name in names)
        insert = f"INSERT INTO threads ({columns}) VALUES ({', '.join('?' * len(names))})"
        with contextlib.suppress(sqlite3.IntegrityError):
            connection.execute(f"{insert} ON CONFLICT (id) DO UPDATE SET {changes}", [row[name] for name in names])
