"""The installed `serve` on a free loopback port, with its users made directly in its database."""

import re
import subprocess
from contextlib import closing, contextmanager

import httpx2

from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database


class Server:
    def __init__(self, machine, *options):
        self.machine, self.options, self.port = machine, options, 0
        self.log = machine.root / "server.log"
        self._clients = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        for client in self._clients:
            client.close()
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self.machine.bin / "acompose", "serve", "--port", str(self.port), *self.options],
                env=self.machine.environment(),
                cwd=self.machine.project,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        first = self.process.stdout.readline()
        assert first, self.log.read_text()
        self.url = first.split()[-1]
        self.port = httpx2.URL(self.url).port
        self.advice = self.process.stdout.readline()
        self.link = re.search("link, ", self.advice) and self.process.stdout.readline().strip()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    @contextmanager
    def accounts(self):
        with closing(Database(self.machine.state / "server/config.db")) as database:
            yield Accounts(database)

    def token(self, name, admin=False):
        with self.accounts() as accounts:
            known = name in (user.name for user in accounts.users())
            return accounts.issue(accounts.user(name) if known else accounts.add_user(name, admin), "api")

    def client(self, name=None, admin=False):
        """An API client for that user, who is added if new; with no name, one without a token."""
        return self.client_with(name and self.token(name, admin))

    def client_with(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60))
        return self._clients[-1]

    def session(self, name, admin=False):
        """A client that is signed in as a browser would be."""
        client = self.client()
        client.headers["Origin"] = self.url
        client.headers["X-Write-Key"] = client.post("/login", data={"token": self.token(name, admin)}).json()["key"]
        return client


class Client(httpx2.Client):
    def save(self, path, document, **params):
        """Replace whatever is there."""
        tag = self.get(path).headers.get("ETag")
        condition = {"If-Match": tag} if tag else {"If-None-Match": "*"}
        return self.put(path, json=document, headers=condition, params=params).raise_for_status()
