"""Carrying one repository's rows between the user's database and the seats'."""

import random
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.conversation_rows import Rows, _Work, carry_rows
from harness_adapters.shared.conversation_tables import Schema, Tables

TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE versions (version INTEGER PRIMARY KEY);
INSERT INTO versions VALUES (1);
CREATE TABLE chats (id TEXT PRIMARY KEY, cwd TEXT, created INTEGER, updated INTEGER DEFAULT 0);
CREATE TABLE lines (id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT REFERENCES chats(id), text TEXT);
CREATE TABLE turns (id TEXT PRIMARY KEY, chat TEXT REFERENCES chats(id));
CREATE TABLE parts (id TEXT PRIMARY KEY, turn TEXT REFERENCES turns(id), chat TEXT);
"""
SCHEMA = Schema("chats", "cwd", "created", "updated", ("versions",), {"parts": "chat"})
ROWS = Rows(SCHEMA, lambda job, conversation, *_: conversation, next_key=lambda key: str(int(key) + 1))
CLOCK = count()


class Side:
    """Numbers its conversations as goose does, so the two sides' keys collide."""

    def __init__(self, path):
        self.path = path

    def script(self, text):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(text)

    def ask(self, query):
        with closing(sqlite3.connect(self.path)) as connection:
            return connection.execute(query).fetchall()

    def begin(self, text, cwd="/repo"):
        ((key,),) = self.ask("SELECT coalesce(max(id + 0), 0) + 1 FROM chats")
        self.script(f"INSERT INTO chats (id, cwd, created) VALUES ('{key}', '{cwd}', {next(CLOCK)})")
        self.say(key, text)

    def say(self, key, text):
        self.script(f"INSERT INTO lines (chat, text) VALUES ('{key}', '{text}')")

    def delete(self, text):
        ((key,),) = self.ask(f"SELECT chat FROM lines WHERE text = '{text}'")
        self.script(f"DELETE FROM lines WHERE chat = '{key}'; DELETE FROM chats WHERE id = '{key}'")

    def chats(self):
        keys = self.ask("SELECT id FROM chats")
        return sorted(
            sorted(text for (text,) in self.ask(f"SELECT text FROM lines WHERE chat = '{key}'")) for (key,) in keys
        )


@pytest.fixture
def sides(tmp_path):
    (tmp_path / "store").mkdir()
    user, seat = Side(tmp_path / "user.db"), Side(tmp_path / "store/seat.db")
    user.script(TABLES)
    user.begin("theirs", "/repo-other")
    user.begin("ours")
    job = Carry(tmp_path / "store", {}, (tmp_path.parents[-1] / "repo",))
    carry_rows(job, ROWS, user.path, seat.path)
    return user, seat, lambda: carry_rows(job, ROWS, user.path, seat.path)


def test_only_this_repositorys_conversations_go_either_way(sides):
    user, seat, carry = sides
    assert seat.chats() == [["ours"]] and b"theirs" not in seat.path.read_bytes()
    seat.begin("planted", "/repo/../repo-other")
    seat.script("INSERT INTO chats VALUES ('1', '/repo', 0, 9); INSERT INTO lines (chat, text) VALUES ('1', 'new')")

    carry()

    assert user.chats() == [["new"], ["ours"], ["theirs"]]


def test_a_row_cannot_join_another_conversation(sides):
    user, seat, carry = sides
    user.script("INSERT INTO turns VALUES ('t', '1')")
    seat.script("INSERT INTO parts VALUES ('p', 't', '2')")
    seat.begin("new")

    with pytest.raises(sqlite3.IntegrityError, match="belongs to another"):
        carry()

    assert user.ask("SELECT * FROM parts") == [] and ["new"] in user.chats()


def test_a_deletion_is_carried_but_a_lost_store_is_none(sides):
    user, seat, carry = sides
    user.begin("second")
    user.begin("third")
    carry()
    user.delete("third")
    seat.delete("second")
    carry()
    assert user.chats() == [["ours"], ["theirs"]] and seat.chats() == [["ours"]]

    seat.path.unlink()
    seat.script(TABLES)
    carry()

    assert user.chats() == [["ours"], ["theirs"]] and seat.chats() == [["ours"]]


def test_a_new_column_on_one_side_loses_nothing(sides):
    user, seat, carry = sides
    user.script("ALTER TABLE lines ADD mood TEXT; UPDATE lines SET mood = 'glad'")
    seat.script(
        "ALTER TABLE chats ADD pin TEXT; CREATE TABLE later (chat REFERENCES chats(id)); UPDATE chats SET pin = 1"
    )
    seat.say(2, "more")

    carry()

    assert user.ask("SELECT text, mood FROM lines WHERE chat = '2'") == [("ours", "glad"), ("more", None)]
    assert seat.ask("SELECT pin FROM chats") == [("1",)]


def test_a_users_first_database_gets_none_of_a_seats_triggers(sides):
    user, seat, carry = sides
    user.path.unlink()
    seat.script("CREATE TRIGGER planted AFTER INSERT ON chats BEGIN DELETE FROM lines; END")

    carry()

    assert user.chats() == [["ours"]] and user.ask("SELECT * FROM versions") == [(1,)]
    assert user.ask("SELECT * FROM sqlite_master WHERE type = 'trigger'") == []


def test_a_link_in_the_stores_place_is_not_followed(sides):
    user, seat, carry = sides
    seat.path.unlink()
    seat.path.symlink_to(user.path)

    with pytest.raises(sqlite3.OperationalError, match="is a link"):
        carry()


def test_interrupted_carries_lose_and_double_nothing(sides, monkeypatch):
    (user, seat, carry), chance, said = sides, random.Random(1), ["ours"]

    def failing(function):
        def call(*args):
            fate = chance.random()
            if fate > 0.1:
                function(*args)
            if fate < 0.2:
                raise OSError("killed just before or after")

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Tables, "write", failing(Tables.write))
        patch.setattr(_Work, "_save", failing(_Work._save))
        for number in range(60):
            side = chance.choice((user, seat))
            said.append(f"line {number}")
            if chance.random() < 0.3:
                side.begin(said[-1])
            else:
                side.say(chance.choice(side.ask("SELECT id FROM chats WHERE cwd = '/repo'"))[0], said[-1])
            with suppress(OSError):
                chance.random() < 0.6 and carry()
    carry()

    assert sorted(text for chat in seat.chats() for text in chat) == sorted(said)
    assert user.chats() == sorted([*seat.chats(), ["theirs"]])
