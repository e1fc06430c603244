"""Every message that a keeper sends or receives. `channel` carries them.

A warm launch only builds these, so it imports this module for type checking alone.
"""

import os
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, TypeVar, cast, get_args, get_origin

from policies.errors import Failure

if TYPE_CHECKING:
    from supervisor.base.live_record import Changed, LiveRecord
    from supervisor.base.plans import Plan

M = TypeVar("M")


class Progress(TypedDict):
    """From a hand-off to its keeper, with the descriptors that this stage has produced."""

    kind: Literal["entered", "listening", "launched", "plan-failed", "confirm"]


class Serving(TypedDict):
    """From a hand-off to its keeper, with the socket on which the gateway is to listen."""

    kind: Literal["serving"]
    key: str


class TokensArranged(TypedDict):
    """From a hand-off to its keeper: a `seat_state.TokenAccess`, with the proxy's socket if the network is open."""

    kind: Literal["tokens"]
    authority: str
    port: int
    password: str


class Replan(TypedDict):
    kind: Literal["replan"]
    failed: dict[str, str]
    """The reason for each of the hand-off's steps that failed."""


class StepReports(TypedDict):
    """From a nested hand-off, which cannot write the audit log itself. Both are by step name."""

    kind: Literal["audit"]
    outcomes: dict[str, str]
    reasons: dict[str, str]


class Greeting(TypedDict):
    """The first message on the seat's socket and on the control socket."""

    key: str
    request: str


class LaunchRequest(TypedDict):
    cwd: str
    variables: dict[str, str]
    words: list[str]


class LaunchReply(TypedDict):
    plan: "Plan | None"
    launch_id: str
    exit_status: int
    stdout: str
    stderr: str


class Task(TypedDict):
    """What the caller of `dispatch` says of one child. An empty agent or role means the usual one."""

    name: str
    group: str
    dispatch_id: str
    agent: str
    role: str
    is_bare: bool
    args: list[str]
    """Those after `--`."""
    allow: list[str]
    limits: dict[str, str]
    has_window: bool


class DispatchRequest(Task):
    """It comes with the caller's stderr, for set-up's progress."""

    dry_run: bool
    prompt: bytes


class ControlRequest(TypedDict):
    """One of the verbs that act on children. From a seat it comes with a stdout and a stderr."""

    verb: Literal["wait", "logs", "send", "stop"]
    names: list[str]
    switches: list[str]
    """Those that were given of `any`, `follow` and `now`."""
    timeout: float
    """In seconds. A negative one never runs out."""
    text: bytes
    limits: dict[str, str]


class ProposeRequest(TypedDict):
    proposal: str


ServerState = Literal["unused", "starting", "up", "failed"]


class ServerHealth(TypedDict):
    name: str
    state: ServerState
    """It is `unused` while the harness has no connection to it."""
    calls: int
    failures: int
    last_failure: str | None


class GitRequest(TypedDict):
    """It comes with a stdin, a stdout and a stderr, and is answered with an exit status."""

    action: Literal[
        "upload-pack",
        "upload-archive",
        "receive-pack",
        "download",
        "upload",
        "sign",
        "verify",
        "list-locks",
        "verify-locks",
        "lock",
        "unlock",
    ]
    subject: str
    """A remote's address, an LFS endpoint, a signing key or a signature."""
    protocol: str
    """GIT_PROTOCOL, a signature's format, the path to lock, or a lock's id."""


class AskRequest(TypedDict):
    """One line on the seat's pipe. `id` names the file for the reply."""

    id: str
    kind: Literal["ask", "paste"]
    word: str
    why: str


class AskReply(TypedDict):
    launch_id: str
    grant: str
    outcome: Literal["open", "waiting", "refused"]
    text: str


class Answer(TypedDict):
    """From the user, after the greeting `answer` on the control socket."""

    action: Literal["allow", "revoke", "decline"]
    word: str


class AnswerReply(TypedDict):
    grant: str
    is_done: bool
    is_needless: bool
    obstacle: str
    """Why it is not done, or not wholly."""
    script: str
    """What the seat has to source before a command can use the grant, if anything."""


class GrantQuestion(TypedDict):
    """From the service to its granter."""

    action: Literal["rehearse", "check", "allow", "revoke"]
    word: str
    record: "LiveRecord"


class GrantVerdict(TypedDict):
    grant: str
    real_path: str | None
    uncovers: str
    is_needless: bool
    obstacle: str
    needs_launch: bool
    is_replaced: bool
    """The seat holds the grant, but has what was at that path before."""
    changed: "Changed | None"
    answered: list[str]
    """The waiting requests that this grant covers."""


class SeatPlaces(TypedDict):
    """Descriptors that the idle loop passes to the service."""

    namespace: int | None
    directory: int | None
    pipe: int | None


class SeatLabel(TypedDict):
    """What `allow` and `why` choose a sandboxed seat by."""

    launch_id: str
    parent_id: str | None
    began_ns: int
    role: str | None
    harness: str | None
    workspace: str
    repository: str
    backend: str
    grants: list[str]
    """Those of its launch."""


class ServiceStatus(TypedDict):
    """The reply to `status` on the control socket."""

    connections: int
    requests: list[str]
    denied: list[str]
    servers: list[ServerHealth]


class StatusRecord(TypedDict):
    """The content of a running seat's status file."""

    keeper_pid: int | None
    service_pid: int | None
    trouble: str | None
    """What the keeper cannot do at present, as the rest of a sentence."""
    seat: NotRequired[SeatLabel | None]


KeeperMessage = (
    Progress
    | TokensArranged
    | Serving
    | Replan
    | StepReports
    | Greeting
    | LaunchRequest
    | DispatchRequest
    | ControlRequest
    | ProposeRequest
    | GitRequest
    | Answer
)


def checked(message: object, shape: type[M]) -> M:
    """Return a message that a seat has sent, if it has exactly the fields and types of `shape`."""
    fields = shape.__annotations__
    is_complete = isinstance(message, dict) and message.keys() == fields.keys()
    if not is_complete or not all(_fits(value, fields[name]) for name, value in cast(Any, message).items()):
        raise Failure("the keeper does not understand this request; if agent-compose was upgraded, start a new seat")
    return cast(M, message)


def _fits(value: Any, hint: Any) -> bool:
    origin, parameters = get_origin(hint) or hint, get_args(hint)
    if origin is Literal:
        return value in parameters
    if type(value) is not origin:
        return False
    if origin is str:  # it may become a path, an argument or a variable
        try:
            return b"\0" not in os.fsencode(value)
        except UnicodeError:
            return False
    if origin is dict:
        return all(_fits(key, str) and _fits(item, parameters[1]) for key, item in value.items())
    return origin is not list or all(_fits(item, parameters[0]) for item in value)
