"""A standalone transfer agent, as git-lfs's "Adding Custom Transfer Agents" describes. The keeper moves each object."""

import json
import os
import select
import sys
import tempfile
from typing import Any

from policies.errors import Failure, cause_of
from supervisor.base import channel
from supervisor.base.git_stand_ins import keeper

_IDLE_SECONDS = 1
_COUNTS = ("bytesSoFar", "bytesSinceLast")


def transfer(endpoint: str) -> int:
    agent = _Agent(endpoint)
    for event in map(json.loads, sys.stdin):
        if event["event"] == "terminate":
            break
        answer = {} if event["event"] == "init" else {"event": "complete", "oid": event["oid"]}
        try:
            answer |= agent.move(event) if answer else {}
        except (Failure, OSError) as error:
            answer["error"] = {"code": 1, "message": cause_of(error)}
        print(json.dumps(answer), flush=True)
        # The keeper takes only so many connections, and an agent that git-lfs waits for may need this one.
        if not select.select([sys.stdin], [], [], _IDLE_SECONDS)[0]:
            agent.hang_up()
    return 0


class _Agent:
    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._connection: int | None = None
        self._folder = ""

    def move(self, event: dict[str, Any]) -> dict[str, str]:
        if self._connection is None:  # git-lfs starts eight agents, however little there is to do
            with open(os.devnull, "r+b") as nowhere:
                request: Any = {"action": event["event"], "subject": self._endpoint, "protocol": ""}
                connection = keeper.begin(keeper.connect(), request, [nowhere.fileno()] * 3)
            keeper.reply(connection)
            self._connection = connection
        is_upload = event["event"] == "upload"
        file, path = (os.open(event["path"], os.O_RDONLY), "") if is_upload else self._new_file()
        try:
            channel.send(self._connection, {"oid": event["oid"], "size": event["size"]}, [file])
            keeper.reply(self._connection)
        except (Failure, OSError):
            if path:
                os.unlink(path)
            raise
        finally:
            os.close(file)
        print(json.dumps({"event": "progress", "oid": event["oid"]} | dict.fromkeys(_COUNTS, event["size"])))
        return {"path": path} if path else {}

    def hang_up(self) -> None:
        if self._connection is not None:
            os.close(self._connection)
            self._connection = None

    def _new_file(self) -> tuple[int, str]:
        """Beside git-lfs's objects, since it renames the file."""
        if not self._folder:
            common = keeper.git("rev-parse", "--git-common-dir").rstrip(b"\n")
            storage = keeper.git("config", "--type=path", "lfs.storage").rstrip(b"\n") or b"lfs"
            self._folder = os.fsdecode(os.path.abspath(os.path.join(common, storage, b"tmp")))
            os.makedirs(self._folder, exist_ok=True)
        return tempfile.mkstemp(dir=self._folder)
