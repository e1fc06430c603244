"""The service's tasks for live grants, and its answers to the user's `allow`."""

import trio

from policies.errors import Failure, cause_of
from supervisor.base import channel
from supervisor.base.messages import Answer, AnswerReply, SeatPlaces, checked
from supervisor.keeper import frames
from supervisor.keeper.grants.asks import Asks
from supervisor.keeper.grants.late_tokens import LateTokens
from supervisor.keeper.grants.notices import tell_of_requests
from supervisor.keeper.grants.ports import PortBridges
from supervisor.keeper.holdings import Holdings

_MAX_ANSWER_BYTES = 1 << 16


class Desk:
    def __init__(
        self,
        holdings: Holdings,
        places: SeatPlaces,
        ports: PortBridges | None,
        tokens: LateTokens,
        nursery: trio.Nursery,
    ) -> None:
        self._holdings, self._ports, self._nursery = holdings, ports, nursery
        self._tokens = tokens
        nursery.start_soon(tell_of_requests, holdings)
        if places["pipe"] is not None and places["directory"] is not None:
            nursery.start_soon(Asks(holdings, places["pipe"], places["directory"]).serve)
        if ports:
            nursery.start_soon(ports.keep, nursery)

    async def serve_user(self, client: trio.SocketStream) -> None:
        """Only the control socket leads here."""
        answer = checked(await frames.receive(client, _MAX_ANSWER_BYTES), Answer)
        reply: object
        try:
            reply = {"value": await self._carry_out(answer)}
        except Failure as error:
            reply = {"failure": cause_of(error), "is_usage": False}
        await client.send_all(channel.frame(reply))

    async def _carry_out(self, answer: Answer) -> AnswerReply:
        if answer["action"] == "decline":
            self._holdings.decline(answer["word"])
            return {"grant": answer["word"], "is_done": True, "is_needless": False, "obstacle": "", "script": ""}
        verdict = await (
            self._holdings.allow(answer["word"], self._tokens.prepare)
            if answer["action"] == "allow"
            else self._holdings.revoke(answer["word"])
        )
        troubles = await self._ports.follow(self._nursery) if self._ports else {}
        return {
            "grant": verdict["grant"],
            "is_done": bool(verdict["changed"]),
            "is_needless": verdict["is_needless"],
            "obstacle": verdict["obstacle"] or troubles.get(verdict["grant"], ""),
            "script": self._tokens.script_for(verdict["grant"]) if answer["action"] == "allow" else "",
        }
