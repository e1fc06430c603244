from contextlib import closing

import pytest

from policies.errors import Failure
from supervisor.webapp import database
from supervisor.webapp.accounts import Accounts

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
