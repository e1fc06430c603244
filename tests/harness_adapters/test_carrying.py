"""Opening a database that a seat may have written."""

import sqlite3
import struct
from contextlib import closing

import pytest

from harness_adapters.shared.carrying import database

MAGIC = bytes.fromhex("d9d505f920a163d7")


def test_a_journal_that_a_seat_left_deletes_no_file(tmp_path):
    path, notes = tmp_path / "store.db", tmp_path / "notes-mj123456789"
    notes.write_text("mine")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE threads (id)")
    # From SQLite's file format: an empty journal that ends with the name of its super-journal.
    name = bytes(notes)
    header = (MAGIC + struct.pack(">5I", 0, 0, 2, 512, 4096)).ljust(512, b"\0")
    (tmp_path / "store.db-journal").write_bytes(
        header + bytes(4) + name + struct.pack(">2I", len(name), sum(name)) + MAGIC
    )

    with pytest.raises(sqlite3.OperationalError, match=r"store\.db-journal"), database(path) as connection:
        connection.execute("SELECT * FROM threads")

    assert notes.read_text() == "mine"
