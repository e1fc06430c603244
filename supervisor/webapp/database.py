"""The SQLite file: its schema, one connection a thread, and writes that are on disk before they are acknowledged."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from policies.errors import Failure
from supervisor.storage.atomic import make_private_directory

MIGRATIONS = (
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE users (
        id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, admin INTEGER NOT NULL, created REAL NOT NULL
    );
    CREATE TABLE tokens (
        id TEXT PRIMARY KEY, user TEXT NOT NULL REFERENCES users ON DELETE CASCADE, kind TEXT NOT NULL,
        digest TEXT NOT NULL UNIQUE, label TEXT NOT NULL, created REAL NOT NULL, expires REAL,
        parent TEXT REFERENCES tokens ON DELETE CASCADE
    );
    CREATE INDEX tokens_by_user ON tokens (user);
    CREATE INDEX tokens_by_parent ON tokens (parent);
    CREATE INDEX tokens_by_expiry ON tokens (expires);
    CREATE TABLE revisions (
        scope TEXT NOT NULL, owner TEXT NOT NULL, number INTEGER NOT NULL, author TEXT NOT NULL, note TEXT NOT NULL,
        created REAL NOT NULL, document TEXT, PRIMARY KEY (scope, owner, number)
    );
    CREATE TABLE members (
        workspace TEXT NOT NULL, user TEXT NOT NULL REFERENCES users ON DELETE CASCADE, PRIMARY KEY (workspace, user)
    )
    """,
    """
    ALTER TABLE tokens ADD COLUMN used REAL;
    CREATE TABLE machines (
        id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT REFERENCES users ON DELETE CASCADE, own_id TEXT NOT NULL,
        name TEXT NOT NULL, version TEXT NOT NULL, seen REAL NOT NULL, revision INTEGER NOT NULL, policy TEXT NOT NULL,
        trouble TEXT NOT NULL, roles TEXT NOT NULL, retired INTEGER NOT NULL DEFAULT 0, UNIQUE (user, own_id)
    );
    CREATE TABLE seats (
        id INTEGER PRIMARY KEY, machine INTEGER NOT NULL REFERENCES machines ON DELETE CASCADE, user TEXT,
        launch_id TEXT NOT NULL, started REAL NOT NULL, ended REAL, parent_id TEXT, name TEXT, role TEXT, harness TEXT,
        workspace TEXT, dollars REAL, problems INTEGER NOT NULL DEFAULT 0, reasons TEXT NOT NULL DEFAULT '{}'
    );
    CREATE UNIQUE INDEX seats_by_launch ON seats (launch_id, machine);
    CREATE INDEX seats_by_time ON seats (started, id, problems, role, harness);
    CREATE INDEX seats_by_user ON seats (user, started, id, problems, role, harness);
    CREATE INDEX seats_by_machine ON seats (machine, started, id, problems, role, harness, user);
    CREATE INDEX seats_by_parent ON seats (machine, parent_id) WHERE parent_id IS NOT NULL;
    CREATE TABLE records (
        seat INTEGER NOT NULL REFERENCES seats ON DELETE CASCADE, time REAL NOT NULL, uid TEXT NOT NULL,
        event TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (seat, time, uid)
    );
    CREATE TABLE totals (
        owner TEXT NOT NULL, kind TEXT NOT NULL, start INTEGER NOT NULL, amount REAL NOT NULL,
        PRIMARY KEY (owner, kind, start)
    ) WITHOUT ROWID;
    CREATE TABLE tallies (
        owner TEXT NOT NULL, kind TEXT NOT NULL, span INTEGER NOT NULL, start INTEGER NOT NULL, name TEXT NOT NULL,
        amount REAL NOT NULL, PRIMARY KEY (owner, kind, span, start, name)
    ) WITHOUT ROWID
    """,
)
"""Append only: a file's `user_version` is the number of these that it has had."""
_APPLICATION_ID = int.from_bytes(b"acmp")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        self._writing = threading.Lock()
        make_private_directory(path.parent)
        # SQLite gives its journal the mode of this file.
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        try:
            self._migrate()
            self.run("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            self.close()
            raise Failure(f"{path}: {error}; restore it from a backup, or name another with --db") from None
        except Failure:
            self.close()
            raise

    def run(self, statement: str, *values: object) -> list[Any]:
        return self._connection().execute(statement, values).fetchall()

    def insert(self, statement: str, *values: object) -> int:
        """Returns the new row's number, or 0 if `OR IGNORE` left it out."""
        cursor = self._connection().execute(statement, values)
        return (cursor.lastrowid or 0) if cursor.rowcount else 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Exclude other writers, so that what is read inside still holds at the commit."""
        # Threads queue here. SQLite would have each sleep and retry, and a busy server would starve some.
        with self._writing, self._connection():
            self.run("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        """Close this thread's connection."""
        if hasattr(self._local, "connection"):
            self._local.connection.close()

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self.path, timeout=30, isolation_level=None)
            self._local.connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
        connection: sqlite3.Connection = self._local.connection
        return connection

    def _migrate(self) -> None:
        # SQLite changes a column by rebuilding its table, and dropping the old one would take its tokens with it.
        self.run("PRAGMA foreign_keys = OFF")
        with self.transaction():
            [(version,)], [(application,)] = self.run("PRAGMA user_version"), self.run("PRAGMA application_id")
            if application != _APPLICATION_ID and self.run("SELECT 1 FROM sqlite_master"):
                raise Failure(f"{self.path} is another program's database; name a new file with --db")
            if version > len(MIGRATIONS):
                raise Failure(f"{self.path} was written by a newer acompose; upgrade this one")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                for statement in script.split(";"):
                    self.run(statement)
                self.run(f"PRAGMA user_version = {number}")
                self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.run("PRAGMA foreign_keys = ON")
