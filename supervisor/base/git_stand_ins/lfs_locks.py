"""The stand-in for git-lfs's commands that use locks.

git-lfs asks for locks over HTTP and in no other way. So the real one runs against a server on loopback that lasts for
this one command, answers as its "Locking API" describes, and gets each answer from the keeper.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from policies.errors import Failure, cause_of
from policies.git_access.urls import parse_url
from supervisor.base.git_stand_ins import keeper

if TYPE_CHECKING:
    from supervisor.base.git_stand_ins.keeper import Table

# git-lfs checks a push to this host against its locks unless it is told not to.
_CHECKED_BY_DEFAULT = "github.com"


def run(table: "Table", arguments: list[str]) -> int:
    command = [table["git_lfs"], *arguments]
    if not (endpoint := _endpoint(table, arguments)):
        os.execv(command[0], command)
    if arguments[0] == "pre-push":
        return _pre_push(command, endpoint)
    with _served(endpoint) as env:
        return subprocess.call(command, env=env)


def _endpoint(table: "Table", arguments: list[str]) -> str | None:
    """That of the remote which the command means, if the keeper logs in there."""
    named = re.search(r"\0(?:-r\0?|--remote[=\0])([^\0]+)", "\0".join(arguments))
    remote = arguments[1] if arguments[0] == "pre-push" and arguments[1:] else named and named[1]
    listed = dict(re.findall(r"(?m)^Endpoint(?: \((.+)\))?=(\S+)", os.fsdecode(keeper.git("lfs", "env"))))
    meant = _address(listed.get(remote or "") or listed.get("", ""))
    return next((each for each in table["lfs_endpoints"] if meant and _address(each) == meant), None)


def _address(text: str) -> str | None:
    """For an SSH remote with an absolute path, git-lfs doubles the slash after the host."""
    return re.sub("/+", "/", url.address) if (url := parse_url(text)) else None


def _pre_push(command: list[str], endpoint: str) -> int:
    """With our transfer agent git-lfs checks no locks, so it first pushes to our server, which wants no object."""
    updates = sys.stdin.buffer.read()
    if _checks_locks(endpoint):
        with _served(endpoint) as env:
            trial = subprocess.run(command, input=updates, stdout=subprocess.PIPE, env=env)
        sys.stdout.buffer.write(re.sub(rb"Uploading LFS objects.*\n", b"", trial.stdout))
        sys.stdout.flush()
        if trial.returncode:
            return trial.returncode
    return subprocess.run(command, input=updates).returncode


def _checks_locks(endpoint: str) -> bool:
    for place in ([], ["--file", ".lfsconfig"]):
        if value := keeper.git("config", *place, "--type=bool", "--get-urlmatch", "lfs.locksverify", endpoint):
            return value == b"true\n"
    return urlsplit(endpoint).hostname == _CHECKED_BY_DEFAULT


@contextlib.contextmanager
def _served(endpoint: str) -> Iterator[dict[str, str]]:
    """Yields the variables that send git-lfs there. The path is secret, since other users may share loopback."""
    top = f"/{os.urandom(16).hex()}"
    with HTTPServer(("127.0.0.1", 0), partial(_Api, endpoint, top)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}{top}"
        settings = f"'lfs.url={url}' 'lfs.pushurl={url}' 'lfs.{url}.locksverify=true'"
        settings = f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} {settings}".lstrip()
        yield os.environ | {"GIT_CONFIG_PARAMETERS": settings, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


class _Api(BaseHTTPRequestHandler):
    def __init__(self, endpoint: str, top: str, *arguments: Any) -> None:
        self._endpoint, self._top = endpoint, top
        super().__init__(*arguments)

    def do_GET(self) -> None:
        try:
            status, answer = self._answer()
        except (Failure, OSError) as error:
            status, answer = 409, {"message": cause_of(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def _answer(self) -> tuple[int, Any]:
        url = urlsplit(self.path)
        if not url.path.startswith(f"{self._top}/"):
            raise Failure("this server is another command's")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or b"{}")
        match self.command, *url.path.split("/")[2:]:
            case "POST", "objects", "batch":
                return 200, {"objects": body["objects"]}
            case "GET", "locks":
                wanted = [(key, value) for key, value in parse_qsl(url.query) if key in ("id", "path")]
                return 200, {"locks": self._locks_with(wanted)}
            case "POST", "locks", "verify":
                return 200, self._locks_by_owner()
            case "POST", "locks":
                made = self._ask("lock", body["path"])
                return 201, {"lock": made[0] if isinstance(made, list) else made}  # by git-lfs's version
            case "POST", "locks", name, "unlock" if not body.get("force"):
                found = self._locks_with([("id", name)])
                self._ask("unlock", name)
                return 200, {"lock": next(iter(found), None)}
        raise Failure("a seat can list, take and release locks, and cannot force one")

    def _locks_by_owner(self) -> Any:
        try:
            return self._ask("verify-locks")
        except Failure as error:
            if "not implemented" in cause_of(error).lower():  # git-lfs lets a push to a server without locks go on
                return {"ours": [], "theirs": []}
            raise

    def _locks_with(self, wanted: list[tuple[str, str]]) -> list[Any]:
        return [lock for lock in self._ask("list-locks") if all(lock[key] == value for key, value in wanted)]

    def _ask(self, action: str, word: str = "") -> Any:
        request: Any = {"action": action, "subject": self._endpoint, "protocol": word}
        with tempfile.TemporaryFile() as output:
            connection = keeper.begin(keeper.connect(), request, [output.fileno()] * 3)
            try:
                keeper.reply(connection)
            finally:
                os.close(connection)
            output.seek(0)
            return json.load(output)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass
