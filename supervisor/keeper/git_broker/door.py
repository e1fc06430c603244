"""The service's side of a seat's git requests."""

import trio

from supervisor.base.git_stand_ins.keeper import FREE_REQUEST
from supervisor.base.seat_state import SeatState
from supervisor.dispatch import calls
from supervisor.keeper import request_process
from supervisor.keeper.holdings import Holdings

_NEEDS = {"git-push": ("push", "git tried to push"), "git-sign": ("sign", "git tried to sign a commit or a tag")}
NAMES = (FREE_REQUEST, *_NEEDS)


async def serve(seat: SeatState, holdings: Holdings, name: str, client: trio.SocketStream) -> None:
    grant, why = _NEEDS.get(name, ("", ""))
    refusal = None
    if grant and not holdings.holds(grant):
        answer = await holdings.ask(grant, why, is_automatic=True)
        refusal = f"this seat lacks the grant {grant}; {answer['text']}"
        if answer["outcome"] == "waiting":
            refusal += f"; to wait for that, run: acompose ask {grant} --why TEXT --wait"
    asker = client.socket.fileno()
    arguments = {"seat": seat, "name": name, "asker": asker, "refusal": refusal, "writable": holdings.ever_writable}
    forces = grant == "push" and holdings.holds("force-push")
    arguments["holds_force"] = forces
    grant = "force-push" if forces else grant  # to revoke it ends a push that might use it
    call = calls.named("supervisor.keeper.git_broker.request", "serve", arguments)
    with holdings.as_long_as(lambda: bool(refusal) or not grant or holdings.holds(grant)):
        await request_process.run(seat, name, call, asker, new_session=True)
