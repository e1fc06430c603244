"""The pipe on which a seat asks for a grant or for the clipboard's image. Each reply is a file beside it.

It is no socket, since a harness's own sandbox may forbid connecting to one. Nothing that arrives here grants anything.
"""

import contextlib
import os
from collections import deque

import trio

from policies.errors import Failure, cause_of
from supervisor.base import channel
from supervisor.base.keeper_client import IMAGE_FILE, MAX_ASK_BYTES, reply_name
from supervisor.base.messages import AskReply, AskRequest, checked
from supervisor.keeper import faults
from supervisor.keeper.grants import clipboard
from supervisor.keeper.holdings import Holdings
from supervisor.storage.atomic import replace_entry

_MAX_REPLIES = 64


class Asks:
    def __init__(self, holdings: Holdings, pipe: int, seat_directory: int) -> None:
        self._holdings = holdings
        self._pipe = pipe
        self._directory = seat_directory
        self._replies: deque[str] = deque()

    async def serve(self) -> None:
        unread = b""
        while True:
            await trio.lowlevel.wait_readable(self._pipe)
            with contextlib.suppress(BlockingIOError):  # the seat can read the pipe too
                *lines, unread = (unread[-MAX_ASK_BYTES:] + os.read(self._pipe, MAX_ASK_BYTES)).split(b"\n")
                for line in filter(None, lines):
                    try:
                        await self._answer(checked(channel.decode(line), AskRequest))
                    except (Failure, EOFError, OSError):
                        continue
                    except Exception as bug:
                        faults.log(self._holdings.seat, "service", "ask failed", bug)

    async def _answer(self, asked: AskRequest) -> None:
        if not (asked["id"].isascii() and asked["id"].isalnum()):
            return
        reply = await (self._paste() if asked["kind"] == "paste" else self._holdings.ask(asked["word"], asked["why"]))
        replace_entry(name := reply_name(asked["id"]), channel.encode(reply), 0o600, directory=self._directory)
        self._replies.append(name)
        if len(self._replies) > _MAX_REPLIES:
            os.unlink(self._replies.popleft(), dir_fd=self._directory)

    async def _paste(self) -> AskReply:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(IMAGE_FILE, dir_fd=self._directory)
        if not self._holdings.holds("clipboard"):
            return await self._holdings.ask("clipboard", "it tried to paste an image", is_automatic=True)
        reply: AskReply = {"launch_id": "", "grant": "clipboard", "outcome": "open", "text": ""}
        try:
            replace_entry(IMAGE_FILE, await clipboard.image(self._holdings), 0o600, directory=self._directory)
        except (Failure, OSError) as error:
            reply.update({"outcome": "refused", "text": cause_of(error)})
        return reply
