"""Opening a database that a seat may have written."""

import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import pytest

from harness_adapters.shared.carrying import database

MAGIC = bytes.fromhex("d9d505f920a163d7")


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "store.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE threads (id)")
    return path


@pytest.fixture
def notes(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    return path


def leave_journal(store, named):
    """From SQLite's file format: an empty journal that ends with the name of its super-journal."""
    name, header = bytes(named), MAGIC + struct.pack(">5I", 0, 0, 2, 512, 4096)
    ending = name + struct.pack(">2I", len(name), sum(name)) + MAGIC
    store.with_name("store.db-journal").write_bytes(header.ljust(516, b"\0") + ending)


def test_a_journal_that_a_seat_left_deletes_no_file(store, notes):
    leave_journal(store, notes)

    with pytest.raises(sqlite3.OperationalError, match=r"store\.db-journal"), database(store) as connection:
        connection.execute("SELECT * FROM threads")

    assert notes.read_text() == "mine"


def test_nor_does_one_that_a_running_seat_makes_during_the_opening(store, notes, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *args, **kw: leave_journal(store, notes) or connect(*args, **kw))

    with database(store, is_seats=True) as connection:
        connection.execute("INSERT INTO threads VALUES (1)")
        assert connection.execute("SELECT * FROM threads").fetchall() == [(1,)]

    assert notes.read_text() == "mine"


def test_a_database_that_is_replaced_during_the_opening_is_not_read(store, notes, monkeypatch):
    def replace_and_connect(*args, connect=sqlite3.connect, **options):
        content = store.read_bytes()
        store.unlink()
        store.write_bytes(content)
        leave_journal(store, notes)
        return connect(*args, **options)

    monkeypatch.setattr(sqlite3, "connect", replace_and_connect)

    with pytest.raises(sqlite3.OperationalError, match="replaced"), database(store, is_seats=True) as connection:
        connection.execute("SELECT * FROM threads")

    assert notes.read_text() == "mine"


# As OpenCode starts: in a process of its own, and with no patience for a lock.
START = """import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
print(*connection.execute("PRAGMA journal_mode = WAL").fetchone())
connection.executescript("CREATE TABLE IF NOT EXISTS threads (id); INSERT INTO threads VALUES ('theirs')")
"""
DIE = "import os; os._exit(0)"


def start_harness(store, then=""):
    return subprocess.run([sys.executable, "-uISc", START + then, store], capture_output=True, text=True)


@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_a_harness_makes_its_database_while_we_have_it_open(tmp_path, mode):
    (store := tmp_path / "store.db").touch()

    with database(store, is_seats=True, mode=mode) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT * FROM sqlite_master")
        done = start_harness(store)

    assert (done.stdout, done.stderr) == ("wal\n", "")


@pytest.mark.parametrize("ending", ["", DIE], ids=["closed", "killed"])
def test_a_reader_sees_all_and_never_rebuilds_the_logs_index(store, ending):
    """A harness that started during the rebuilding would find the database locked."""

    def files():
        return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in store.parent.iterdir()}

    start_harness(store, ending)
    before = files()

    with database(store, is_seats=True, mode="ro") as connection:
        assert connection.execute("SELECT * FROM threads").fetchall() == [("theirs",)]

    assert files() == before


@pytest.mark.parametrize("is_seats", [True, False])
def test_a_writer_empties_the_log_without_the_lock_that_deleting_it_takes(store, is_seats):
    with database(store, is_seats=is_seats) as connection:
        connection.execute("INSERT INTO threads VALUES ('ours')")

    assert store.with_name("store.db-wal").read_bytes() == b""
    assert b"ours" in store.read_bytes()
