"""Users and their secrets: API tokens, one-time sign-in links and browser sessions. Only digests are stored."""

import hashlib
import re
import secrets
import time
import unicodedata
from dataclasses import dataclass
from typing import Literal

from policies.errors import BadInput, did_you_mean
from supervisor.webapp.database import Database

TokenKind = Literal["api", "link", "session"]
LIFETIMES: dict[TokenKind, int] = {"link": 24 * 3600, "session": 12 * 3600}
OWN_LINK_SECONDS = 300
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
    used: float | None


@dataclass(frozen=True)
class Presented:
    """The live token that a secret belongs to."""

    id: str
    kind: TokenKind
    parent: str | None
    user: User


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.run
        self._last_uses: dict[str, float] = {}
        """By a token's id. They wait here, so that a request which only reads need not write."""

    def users(self) -> list[User]:
        rows = self._run("SELECT id, name, admin FROM users ORDER BY name")
        return [User(key, name, bool(admin)) for key, name, admin in rows]

    def user(self, name: str) -> User:
        if found := self._named(_checked(name)):
            return found
        raise BadInput(f"there is no user {name!r}{did_you_mean(name, (user.name for user in self.users()))}")

    def add_user(self, name: str, admin: bool) -> User:
        user = User(secrets.token_hex(12), _checked(name), admin)
        with self._database.transaction():
            if self._named(user.name):
                raise BadInput(f"there is already a user {name!r}; choose another name")
            self._run("INSERT INTO users VALUES (?, ?, ?, ?)", user.id, user.name, admin, time.time())
        return user

    def set_admin(self, user: User, admin: bool) -> None:
        with self._database.transaction():
            if not admin:
                self._keep_an_admin(user)
            self._run("UPDATE users SET admin = ? WHERE id = ?", admin, user.id)

    def remove_user(self, user: User) -> None:
        """Remove the user with their tokens, memberships, user config, machines and seats."""
        with self._database.transaction():
            self._keep_an_admin(user)
            self._run("DELETE FROM users WHERE id = ?", user.id)
            self._run("DELETE FROM revisions WHERE scope = 'user' AND owner = ?", user.id)
            for table in ("totals", "tallies"):
                self._run(f"DELETE FROM {table} WHERE owner = ?", user.id)

    def issue(self, user: User, kind: TokenKind, label: str = "", parent: str | None = None) -> str:
        """Make a secret, which cannot be shown again."""
        if len(label) > 100 or not label.isprintable():
            raise BadInput("a label is one line of at most 100 characters; shorten it")
        secret, now = f"acp_{secrets.token_urlsafe(32)}", time.time()
        # A session's cookie is the digest of its secret. Browsers send cookies to every port of a host, such as a dev
        # server that a seat started; a change needs the secret too, which pages keep in their own origin's storage.
        presented = digest(secret) if kind == "session" else secret
        lifetime = OWN_LINK_SECONDS if kind == "link" and parent else LIFETIMES.get(kind)
        expires = lifetime and now + lifetime
        row = (secrets.token_hex(6), user.id, kind, digest(presented), label, now, expires, parent)
        self._run("DELETE FROM tokens WHERE expires < ?", now)
        self._run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", *row)
        return secret

    def sign_in_link(self, user: User) -> str:
        """Make a one-time link. It replaces the user's last one.

        Its secret is in the fragment, which reaches no log and no link preview.
        """
        for (origin,) in self._run("SELECT value FROM settings WHERE name = 'origin'"):
            with self._database.transaction():
                self._run("DELETE FROM tokens WHERE user = ? AND kind = 'link'", user.id)
                return f"{origin}/login#{self.issue(user, 'link')}"
        raise BadInput("a link needs the server's address; start it once with agent-compose serve")

    def own_link(self, user: User, token: str) -> str:
        """The secret of a brief link that one of the user's API tokens asks for. Its session ends with that token."""
        [(parent,)] = self._run("SELECT id FROM tokens WHERE digest = ?", digest(token))
        with self._database.transaction():
            self._run("DELETE FROM tokens WHERE parent = ? AND kind = 'link'", parent)
            return self.issue(user, "link", parent=parent)

    def holder(self, secret: str, kind: TokenKind) -> User | None:
        if not (found := self.presented(secret)) or found.kind != kind:
            return None
        self._last_uses[found.id] = time.time()
        return found.user

    def presented(self, secret: str) -> Presented | None:
        query = f"SELECT tokens.id, kind, parent, users.id, name, admin {_LIVE} AND digest = ?"
        for token, kind, parent, key, name, admin in self._run(query, time.time(), digest(secret)):
            return Presented(token, kind, parent, User(key, name, bool(admin)))
        return None

    def sign_in(self, secret: str) -> str | None:
        """Start a session. A link is spent by it; a session made from an API token ends with that token."""
        with self._database.transaction():
            found = self.presented(secret)
            if not found or found.kind == "session":
                return None
            if found.kind == "link":
                self.discard(secret)
            self._last_uses[found.id] = time.time()
            return self.issue(found.user, "session", parent=found.id if found.kind == "api" else found.parent)

    def token_for_link(self, secret: str, label: str) -> str | None:
        """Spend a link for an API token."""
        with self._database.transaction():
            if user := self.holder(secret, "link"):
                self.discard(secret)
                return self.issue(user, "api", label)
        return None

    def store_last_uses(self) -> None:
        if self._last_uses:
            with self._database.transaction():
                for token in list(self._last_uses):
                    self._run("UPDATE tokens SET used = ? WHERE id = ?", self._last_uses.pop(token), token)

    def discard(self, secret: str) -> None:
        self._run("DELETE FROM tokens WHERE digest = ?", digest(secret))

    def tokens(self, user: User | None = None) -> list[Token]:
        self.store_last_uses()
        columns = "tokens.id, name, kind, label, tokens.created, expires, used"
        query = f"SELECT {columns} {_LIVE} AND user = coalesce(?, user)"
        return [Token(*row) for row in self._run(f"{query} ORDER BY tokens.created", time.time(), user and user.id)]

    def revoke(self, token: str, user: User | None = None) -> None:
        """Delete a token by its id. With `user`, it must be theirs."""
        if token not in (known := [each.id for each in self.tokens(user)]):
            # The word is not repeated, because it may be the secret itself.
            raise BadInput(f"no token has that id{did_you_mean(token, known)}; take one from the list of tokens")
        self._run("DELETE FROM tokens WHERE id = ?", token)

    def _named(self, name: str) -> User | None:
        for key, spelling, admin in self._run("SELECT id, name, admin FROM users WHERE name = ?", name):
            return User(key, spelling, bool(admin))
        # SQLite knows the cases of ASCII letters only.
        return None if name.isascii() else next((u for u in self.users() if u.name.casefold() == name.casefold()), None)

    def _keep_an_admin(self, user: User) -> None:
        if self._run("SELECT id FROM users WHERE admin") == [(user.id,)]:
            raise BadInput(f"{user.name} is the only admin; make another first")


def _checked(name: str) -> str:
    """The name in its one spelling: an accent can be typed as a part of its letter, or after it."""
    name = unicodedata.normalize("NFC", name)
    letters = "".join(each for each in name if not unicodedata.category(each).startswith("M"))
    if len(name) > 100 or not (name[:1].isalnum() and re.fullmatch(r"[\w.@+'-]+( [\w.@+'-]+)*", letters)):
        raise BadInput(f"{name[:100]!r} cannot be a user's name; use letters, digits, single spaces and _ . @ + ' -")
    return name


def digest(secret: str) -> str:
    """Hash a secret for storing. Each is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
