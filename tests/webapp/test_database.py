import sqlite3
import time
from contextlib import closing

import pytest

from policies.errors import Failure
from supervisor.webapp import database
from supervisor.webapp.accounts import Accounts, digest
from supervisor.webapp.machines import machines_of
from supervisor.webapp.stored_configs import StoredConfig

REBUILD = """
    CREATE TABLE people (id TEXT PRIMARY KEY, name TEXT, admin INTEGER, created REAL);
    INSERT INTO people SELECT * FROM users; DROP TABLE users; ALTER TABLE people RENAME TO users
"""


def test_a_later_migration_keeps_the_tokens_and_a_failed_one_changes_nothing(tmp_path, monkeypatch):
    path, released = tmp_path / "config.db", database.MIGRATIONS
    with closing(database.Database(path)) as first:
        user = Accounts(first).add_user("member", admin=False)
        token = Accounts(first).issue(user, "api")

    monkeypatch.setattr(database, "MIGRATIONS", (*released, "DELETE FROM tokens; NONSENSE"))
    with pytest.raises(Failure, match="NONSENSE"):
        database.Database(path)
    monkeypatch.setattr(database, "MIGRATIONS", (*released, REBUILD))

    with closing(database.Database(path)) as later:
        assert Accounts(later).holder(token, "api") == user
        Accounts(later).remove_user(user)
        assert later.run("SELECT * FROM tokens") == []


def test_a_file_of_the_first_schema_opens_whole(tmp_path):
    path = tmp_path / "config.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        old.executescript(f"{database.MIGRATIONS[0]}; PRAGMA user_version = 1")
        old.execute(f"PRAGMA application_id = {int.from_bytes(b'acmp')}")
        old.execute("INSERT INTO users VALUES ('u', 'member', 0, 1)")
        old.execute("INSERT INTO tokens VALUES ('t', 'u', 'api', ?, 'laptop', 1, NULL, NULL)", [digest("secret")])
        old.execute("INSERT INTO members VALUES ('shop', 'u')")
        old.execute("""INSERT INTO revisions VALUES ('workspace', 'shop', 1, 'member', '', 1, '{"team": "web"}')""")

    with closing(database.Database(path)) as opened:
        accounts = Accounts(opened)
        user = accounts.holder("secret", "api")

        assert StoredConfig(opened, user, "workspace", "shop").layer().values == {"team": "web"}
        assert [(each.label, each.used > time.time() - 600) for each in accounts.tokens(user)] == [("laptop", True)]
        assert machines_of(opened, user) == []
