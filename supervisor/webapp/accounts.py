"""Users and their secrets: API tokens, one-time sign-in links and browser sessions. Only digests are stored."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from typing import Literal

from policies.errors import BadInput, did_you_mean
from supervisor.webapp.database import Database

TokenKind = Literal["api", "link", "session"]
LIFETIMES: dict[TokenKind, int] = {"link": 24 * 3600, "session": 12 * 3600}
_LIVE = "FROM tokens JOIN users ON users.id = user WHERE (expires IS NULL OR expires > ?)"


@dataclass(frozen=True)
class User:
    id: str
    name: str
    admin: bool


@dataclass(frozen=True)
class Token:
    id: str
    user: str
    kind: TokenKind
    label: str
    created: float
    expires: float | None


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.run

    def users(self) -> list[User]:
        rows = self._run("SELECT id, name, admin FROM users ORDER BY name")
        return [User(key, name, bool(admin)) for key, name, admin in rows]

    def user(self, name: str) -> User:
        for key, spelling, admin in self._run("SELECT id, name, admin FROM users WHERE name = ?", _checked(name)):
            return User(key, spelling, bool(admin))
        raise BadInput(f"there is no user {name!r}{did_you_mean(name, (user.name for user in self.users()))}")

    def add_user(self, name: str, admin: bool) -> User:
        user = User(secrets.token_hex(12), _checked(name), admin)
        with self._database.transaction():
            if self._run("SELECT 1 FROM users WHERE name = ?", name):
                raise BadInput(f"there is already a user {name!r}; choose another name")
            self._run("INSERT INTO users VALUES (?, ?, ?, ?)", user.id, name, admin, time.time())
        return user

    def set_admin(self, user: User, admin: bool) -> None:
        with self._database.transaction():
            if not admin:
                self._keep_an_admin(user)
            self._run("UPDATE users SET admin = ? WHERE id = ?", admin, user.id)

    def remove_user(self, user: User) -> None:
        """Remove the user with their tokens, memberships and user config."""
        with self._database.transaction():
            self._keep_an_admin(user)
            self._run("DELETE FROM users WHERE id = ?", user.id)
            self._run("DELETE FROM revisions WHERE scope = 'user' AND owner = ?", user.id)

    def issue(self, user: User, kind: TokenKind, label: str = "", parent: str | None = None) -> str:
        """Make a secret, which cannot be shown again."""
        if len(label) > 100 or not label.isprintable():
            raise BadInput("a label is one line of at most 100 characters; shorten it")
        secret, now = f"acp_{secrets.token_urlsafe(32)}", time.time()
        # A session's cookie is the digest of its secret. Browsers send cookies to every port of a host, such as a dev
        # server that a seat started; a change needs the secret too, which pages keep in their own origin's storage.
        presented = digest(secret) if kind == "session" else secret
        expires = now + LIFETIMES[kind] if kind in LIFETIMES else None
        row = (secrets.token_hex(6), user.id, kind, digest(presented), label, now, expires, parent)
        self._run("DELETE FROM tokens WHERE expires < ?", now)
        self._run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return secret

    def sign_in_link(self, user: User) -> str:
        """Make a one-time link. Its secret is in the fragment, which reaches no log and no link preview."""
        for (origin,) in self._run("SELECT value FROM settings WHERE name = 'origin'"):
            return f"{origin}/login#{self.issue(user, 'link')}"
        raise BadInput("a link needs the server's address; start it once with agent-compose serve")

    def holder(self, secret: str, kind: TokenKind) -> User | None:
        query = f"SELECT users.id, name, admin {_LIVE} AND digest = ? AND kind = ?"
        for key, name, admin in self._run(query, time.time(), digest(secret), kind):
            return User(key, name, bool(admin))
        return None

    def sign_in(self, secret: str) -> str | None:
        """Start a session. A link is spent by it; a session made from an API token ends with that token."""
        with self._database.transaction():
            if user := self.holder(secret, "link"):
                self.discard(secret)
                return self.issue(user, "session")
            if user := self.holder(secret, "api"):
                [(parent,)] = self._run("SELECT id FROM tokens WHERE digest = ?", digest(secret))
                return self.issue(user, "session", parent=parent)
        return None

    def discard(self, secret: str) -> None:
        self._run("DELETE FROM tokens WHERE digest = ?", digest(secret))

    def tokens(self, user: User | None = None) -> list[Token]:
        query = f"SELECT tokens.id, name, kind, label, tokens.created, expires {_LIVE} AND user = coalesce(?, user)"
        return [Token(*row) for row in self._run(f"{query} ORDER BY tokens.created", time.time(), user and user.id)]

    def revoke(self, token: str, user: User | None = None) -> None:
        """Delete a token by its id. With `user`, it must be theirs."""
        if token not in (known := [each.id for each in self.tokens(user)]):
            # The word is not repeated, because it may be the secret itself.
            raise BadInput(f"no token has that id{did_you_mean(token, known)}; take one from the list of tokens")
        self._run("DELETE FROM tokens WHERE id = ?", token)

    def _keep_an_admin(self, user: User) -> None:
        if self._run("SELECT id FROM users WHERE admin") == [(user.id,)]:
            raise BadInput(f"{user.name} is the only admin; make another first")


def _checked(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,99}", name):
        raise BadInput(f"{name[:100]!r} cannot be a user's name; use letters, digits and _ . @ + -")
    return name


def digest(secret: str) -> str:
    """Hash a secret for storing. Each is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
