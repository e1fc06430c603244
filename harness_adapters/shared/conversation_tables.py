"""The conversations in one SQLite database. Its tables and columns are looked up, since harnesses change them."""

import contextlib
import hashlib
import os
import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.shared.carrying import database
from harness_adapters.shared.store_directories import directory_in

Row = dict[str, Any]
Conversation = dict[str, list[Row]]
"""Its rows, by table."""
_PLAIN_DEFAULT = r"(?i)-?[\d.]+|null|true|false|current_timestamp|'(\w*|\{\}|\[\])'"


class Schema(NamedTuple):
    table: str
    """It has one row for each conversation, with the key in `id`."""
    directory: str
    """Its column that says where the conversation was held."""
    created: str
    """This column tells a conversation from a later one with the same key."""
    updated: str
    versions: tuple[str, ...]
    """The tables in which the harness notes its migrations. A new database gets their rows."""
    parts: Mapping[str, str] = {}
    """Tables of a conversation's rows and their columns for its key, where no foreign key says so."""
    references: tuple[str, ...] = ()
    """Columns of `table` that name another conversation. They are emptied unless that is the repository's too."""
    unmerged: tuple[str, ...] = ()
    """Tables in which the rows of two sides cannot be mixed. The side that was updated last supplies them."""


class Head(NamedTuple):
    directory: object
    born: str
    mark: str
    """It changes with the conversation's own row, and when any other is added or removed."""


class _Table(NamedTuple):
    owner: str
    """The column for the conversation's key."""
    columns: tuple[str, ...]
    """Less one that the database numbers by itself."""
    identity: tuple[str, ...]
    """Its primary key, if that means the same in both databases."""
    order: str
    foreign_keys: list[tuple[str, str, str]]


@contextlib.contextmanager
def opened(path: Path, schema: Schema, within: Path | None = None) -> Iterator["Tables"]:
    """Open a database at a real path, making an empty one if need be. Seats can write all that is `within`."""
    if not within:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    top = within or path.parent
    with directory_in(top, path.parent.relative_to(top)) as directory:
        with contextlib.suppress(FileExistsError):
            descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
            with open(descriptor, "wb") as file:
                file.write(_blank_database())
        if within:  # a seat's journal would stop every carry
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{path.name}-journal", dir_fd=directory)
    with database(path, is_seats=bool(within)) as connection:
        yield Tables(connection, schema)


def _blank_database() -> bytes:
    """One in WAL mode, which a seats' database cannot be switched to once it is opened here."""
    with tempfile.TemporaryDirectory() as directory:
        with contextlib.closing(sqlite3.connect(path := Path(directory, "blank"))) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        return path.read_bytes()


def rows_of(connection: sqlite3.Connection, query: str, *values: object) -> list[Row]:
    cursor = connection.execute(query, values)
    return [dict(zip((each[0] for each in cursor.description), row, strict=True)) for row in cursor]


def columns_of(connection: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def insert(connection: sqlite3.Connection, table: str, row: Row) -> None:
    names, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    connection.execute(f"INSERT OR ABORT INTO {quoted(table)} ({names}) VALUES ({marks})", tuple(row.values()))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Tables:
    def __init__(self, connection: sqlite3.Connection, schema: Schema) -> None:
        self.connection = connection
        self._schema = schema
        self._main = quoted(schema.table)

    @contextlib.contextmanager
    def transaction(self, kind: str) -> Iterator[None]:
        self.connection.execute(f"BEGIN {kind}")
        with self.connection:
            yield

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        self.connection.execute("SAVEPOINT one")
        try:
            yield
        except BaseException:
            if self.connection.in_transaction:  # a full disk ends it
                self.connection.execute("ROLLBACK TO one")
            raise
        self.connection.execute("RELEASE one")

    def is_blank(self) -> bool:
        return not self.connection.execute("SELECT 1 FROM sqlite_master").fetchone()

    def has_conversations(self) -> bool:
        return bool(columns_of(self.connection, self._schema.table))

    def stamp(self) -> int:
        """A number that tells this database from one that is made in its place."""
        while not (number := self.connection.execute("PRAGMA application_id").fetchone()[0]):
            self.connection.execute(f"PRAGMA application_id = {int.from_bytes(os.urandom(3))}")
        return int(number)

    def make_like(self, other: "Tables", *, is_trusted: bool) -> None:
        """Give a blank database the other's tables. A seat's triggers and defaults could write anything later."""
        if not self.is_blank() or not other.has_conversations():
            return
        self.connection.execute("PRAGMA journal_mode = WAL")
        with other.transaction("DEFERRED"), self.transaction("IMMEDIATE"):
            if not self.is_blank():
                return
            listed = (
                "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*' ORDER BY rowid"
            )
            for name, text in other.connection.execute(listed).fetchall():
                if is_trusted or re.match(r"CREATE (TABLE|(UNIQUE )?INDEX) ", text):
                    self.connection.execute(text)
                for column in (
                    () if is_trusted else rows_of(self.connection, "SELECT * FROM pragma_table_xinfo(?)", name)
                ):
                    if column["hidden"] or not re.fullmatch(_PLAIN_DEFAULT, column["dflt_value"] or "null"):
                        raise sqlite3.IntegrityError("its tables are unusual; run the harness once by itself")
            for table in (each for each in self._schema.versions if columns_of(self.connection, each)):
                for row in rows_of(other.connection, f"SELECT * FROM {quoted(table)}"):
                    insert(self.connection, table, row)

    @cached_property
    def _tables(self) -> dict[str, _Table]:
        schema, found = self._schema, {}
        for name, text in self.connection.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            query = 'SELECT "from", "table", coalesce("to", \'id\') FROM pragma_foreign_key_list(?)'
            foreign = self.connection.execute(query, (name,)).fetchall()
            owner = next((column for column, table, _ in foreign if table == schema.table), schema.parts.get(name))
            if not (owner := "id" if name == schema.table else owner):
                continue
            columns = rows_of(self.connection, "SELECT * FROM pragma_table_info(?)", name)
            keys = [each for each in columns if each["pk"]]
            is_numbered = [each["type"].upper() for each in keys] == ["INTEGER"]
            kept = tuple(each["name"] for each in columns if not (is_numbered and each["pk"]))
            identity = () if is_numbered else tuple(each["name"] for each in keys)
            order = quoted(owner) if re.search(r"(?i)\bWITHOUT\s+ROWID\b", text) else "rowid"
            found[name] = _Table(owner, kept, identity, order, foreign)
        return found

    def heads(self, is_ours: Callable[[object], bool]) -> dict[str, Head]:
        """This repository's conversations, the oldest first."""
        query = f"SELECT id, {self._schema.directory} FROM {self._main} ORDER BY {self._schema.created}, rowid"
        with self.transaction("DEFERRED"):
            listed = self.connection.execute(query).fetchall()
            ours = set(filter(is_ours, {directory for _, directory in listed}))
            keys = [key for key, directory in listed if directory in ours and isinstance(key, str)]
            return {key: head for key in keys if (head := self.head(key))}

    def head(self, key: str) -> Head | None:
        for row in rows_of(self.connection, f"SELECT * FROM {self._main} WHERE id = ?", key):
            mark = hashlib.sha256(repr((row, self._sizes(key))).encode()).hexdigest()[:20]
            return Head(row[self._schema.directory], repr(row[self._schema.created]), mark)
        return None

    def _sizes(self, key: str) -> list[tuple[int, object]]:
        query = "SELECT count(*), max({}) FROM {} WHERE {} = ?"
        return [
            self.connection.execute(query.format(table.order, quoted(name), quoted(table.owner)), (key,)).fetchone()
            for name, table in self._tables.items()
        ]

    def is_taken(self, key: str) -> bool:
        return bool(self.connection.execute(f"SELECT 1 FROM {self._main} WHERE id = ?", (key,)).fetchone())

    def read(self, key: str) -> Conversation:
        query = "SELECT {} FROM {} WHERE {} = ? ORDER BY {}"
        return {
            name: rows_of(
                self.connection,
                query.format(", ".join(map(quoted, table.columns)), quoted(name), quoted(table.owner), table.order),
                key,
            )
            for name, table in self._tables.items()
        }

    def fitted(self, conversation: Conversation, key: str, translated: Callable[[object], str | None]) -> Conversation:
        """Another database's conversation in the tables and columns of this one, under the key that it has here."""
        fitted = {
            name: [
                {column: row[column] for column in table.columns if column in row} | {table.owner: key}
                for row in conversation[name]
            ]
            for name, table in self._tables.items()
            if name in conversation
        }
        (main,) = fitted[self._schema.table]
        main |= {column: translated(main[column]) for column in self._schema.references if main.get(column)}
        return fitted

    def merged(self, incoming: Conversation, current: Conversation) -> Conversation:
        """The rows of both. Of one that both have, that of the side which was updated last."""
        times = [each[self._schema.table][0][self._schema.updated] for each in (incoming, current)]
        newer, older = (incoming, current) if times[0] >= times[1] else (current, incoming)
        merged = {}
        for name in incoming:
            identity = self._identity(name, incoming[name])
            known, merged[name] = Counter(map(identity, newer[name])), list(newer[name])
            for row in () if name in self._schema.unmerged else older[name]:
                known[identity(row)] -= 1
                merged[name] += [row] * (known[identity(row)] < 0)
        return merged

    def _identity(self, name: str, incoming: list[Row]) -> Callable[[Row], tuple[object, ...]]:
        columns = self._tables[name].identity or tuple(incoming[0] if incoming else self._tables[name].columns)
        return lambda row: tuple(map(row.get, columns))

    def write(self, key: str, conversation: Conversation, current: Conversation | None) -> None:
        """Tables and columns that `conversation` lacks keep what they hold."""
        for name, rows in conversation.items():
            self._check_references(name, (current or {}) | conversation)
            table, old = self._tables[name], current[name] if current else []
            identity = self._identity(name, rows)
            earlier = {identity(row): row for row in old}
            rows = [earlier.get(identity(row), {}) | row | {table.owner: key} for row in rows]
            if not current or rows[: len(old)] != old:
                self.connection.execute(f"DELETE FROM {quoted(name)} WHERE {quoted(table.owner)} = ?", (key,))
                old = []
            for row in rows[len(old) :]:
                insert(self.connection, name, row)

    def _check_references(self, name: str, conversation: Conversation) -> None:
        """A row that named another conversation's message would become part of that one."""
        for column, parent, target in self._tables[name].foreign_keys:
            if parent in self._tables and column not in self._schema.references:
                own = {None, *(row.get(target) for row in conversation.get(parent, ()))}
                if any(row.get(column) not in own for row in conversation[name]):
                    raise sqlite3.IntegrityError(f"a row of {name} belongs to another one")

    def delete(self, key: str) -> None:
        for name, table in self._tables.items():
            self.connection.execute(f"DELETE FROM {quoted(name)} WHERE {quoted(table.owner)} = ?", (key,))
