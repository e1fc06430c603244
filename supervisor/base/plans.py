"""The plan, and where plans are kept. `supervisor.planner.plan_cache` writes them."""

import marshal
import os
import sys

from policies.errors import Failure
from supervisor.base import environment, proof, terminal
from supervisor.base.invocation import decisive
from supervisor.base.system import checksum, read_regular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, NotRequired, TypedDict

    from policies.audit import PlannedFields, StepRecord
    from supervisor.base.invocation import Grammar, Invocation
    from supervisor.base.seat_state import GatewayPlan, KeeperPlan

    Operation = Literal["anchor", "pin", "copy", "stand-in", "hide", "close"]
    """anchor: cannot be renamed. pin: read-only. copy: a writable `source` covers it.
    stand-in: a checkout that the seat cannot see gets a `source` in its place.
    hide: reads as empty. close: cannot be read.
    """

    class Protection(TypedDict):
        """A mount that the keeper puts back if it is detached."""

        operation: Operation
        path: str
        absent: str | bytes | None
        """See `policies.sandbox.reach.Rule.absent`."""
        source: NotRequired[str]
        """What is mounted there, by its path outside the seat."""

    class Spec(TypedDict):
        """A sandbox as plain data. The keeper goes by the common keys."""

        backend: str
        has_namespaces: bool
        protections: list[Protection]
        ports: list[int]
        """Where the seat finds the proxy, and then the loopback ports that are forwarded."""
        fixed: list[str]
        """The writable directories that hold protections, which could not follow a move."""
        layer: str | None
        """The layer in which the seat's writes are to be merged when it ends."""
        details: Any
        """For the back end alone."""

    class Carrier(TypedDict):
        """See `harness_adapters.protocol.ConversationStore`."""

        module: str
        store: str
        places: dict[str, str]
        databases: list[str]
        checkouts: list[str]
        options: dict[str, Any]

    class Question(TypedDict):
        """What the user must agree to before the sandbox is entered."""

        cause: str
        text: str
        remedy: str
        """For when nobody can be asked."""
        answer: str
        """The file that exists once they have said yes."""

    class CheckpointPlan(TypedDict):
        store: str
        workspace: str
        git: str | None
        """The git directory that all the repository's worktrees share."""
        own_git: str | None
        role: str
        harness: str
        placeholders: list[str]
        """Where the sandbox may put one."""
        harness_settings: list[str]

    class TeamPlan(TypedDict):
        stamp: str
        """The file whose time is that of the last pull."""
        max_age_seconds: float | None
        reports: bool

    class Plan(TypedDict):
        steps: dict[str, StepRecord]
        """In the table's order. The hand-off's own steps are pending."""
        before_exec: list[str]
        """The hand-off's steps, in the order in which it runs them."""
        after_exit: list[str]
        """The keeper's steps, likewise."""
        notices: list[str]
        record: PlannedFields
        user: str
        binary: str
        args: tuple[str, ...]
        args_at: int
        """How many of the caller's arguments come before ours."""
        switch: dict[str, str | None]
        """Variables that a nested launch gets back. None removes one."""
        assign: dict[str, str | None]
        cards: dict[str, str]
        """The card in each colour depth; empty if there is none."""
        card_seen: str
        """The file that holds the digest of the card that was last confirmed."""
        pause: str
        pause_locked: bool
        reach: dict[str, Any] | None
        """See `policies.sandbox.reach.Reach.from_data`."""
        sandbox: Spec | None
        question: Question | None
        keeper: KeeperPlan | None
        limits: dict[str, float]
        """See `policies.config.usage_limits.Amounts`."""
        conversations: list[Carrier]
        checkpoints: CheckpointPlan | None
        team: TeamPlan | None
        """None unless this machine has joined one."""
        exit_notice: str
        """The file in which a seat that ends in this workspace leaves its line for the next card."""


# Each command and working directory has a folder. It holds a plan for each set of the arguments and variables that
# planning read, and an index that says which those are.
INDEX = "index"
ANSWER = "answer"
# These differ between launches that alternate all day, so each value gets its own folder.
_FOLDER_VARIABLES = ("AGENT_COMPOSE_LAUNCH", "AGENT_COMPOSE_MODEL_TIER", "AGENT_COMPOSE_RUNTIME_HOME")
# What the check raises on a proof that another version of this product wrote.
_ANOTHER_SHAPE = (TypeError, ValueError, LookupError, AttributeError, EOFError)
_CHECKSUM_LENGTH = 16
_MAX_PLAN_BYTES = 256 << 20


def has_clipboard_display(plan: "Plan") -> bool:
    """Whether the harness was told to ask the keeper's socket for the clipboard."""
    return bool(plan["sandbox"] and plan["sandbox"]["has_namespaces"] and plan["switch"].get("WAYLAND_DISPLAY"))


def gateway_of(plan: "Plan") -> "GatewayPlan | None":
    return plan["keeper"].get("gateway") if plan["keeper"] else None


def working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise Failure("the working directory no longer exists; change to one that does") from None


def key_for(value: object) -> str:
    return checksum(ascii(value).encode())


def folder_for(request: "Invocation | list[str]", env: dict[str, str]) -> str:
    selectors = [env.get(name) for name in _FOLDER_VARIABLES]
    key = (
        request,
        working_directory(),
        selectors,
        os.geteuid(),
        os.uname().release,
        __file__,
        sys.hexversion,
    )
    return f"{environment.state_of(env)}/plans/{key_for(key)}"


def pack(value: "Any") -> bytes:
    data = marshal.dumps(value)
    return checksum(data).encode() + data


def unpack(path: str) -> "Any":
    """None if the file is missing or damaged: marshal must never see bytes that we did not write."""
    try:
        data = read_regular(path, _MAX_PLAN_BYTES) or b""
    except OSError:
        return None
    body = memoryview(data)[_CHECKSUM_LENGTH:]
    return marshal.loads(body) if checksum(body).encode() == data[:_CHECKSUM_LENGTH] else None


def _if_still_true(path: str, env: dict[str, str]) -> "Any":
    """What is stored at `path`, or None. Nothing may look at it before its proof holds, which covers our own code."""
    stored = unpack(path)
    try:
        return stored[1] if stored and proof.still_true(stored[0], env) else None
    except _ANOTHER_SHAPE:
        return None


def stored_index(folder: str) -> "tuple[Grammar, list[str]] | None":
    """Read a folder's index. It has no proof, so its shape is checked."""
    match unpack(f"{folder}/{INDEX}"):
        case ((tuple(verbs), dict(flags)), list(variables)):
            return (verbs, flags), variables
    return None


def stored_plan(invocation: "Invocation", args: list[str], env: dict[str, str]) -> "Plan | None":
    """The last plan for this command line, if it is still true."""
    folder = folder_for(invocation, env)
    index = stored_index(folder)
    plan: Plan | None = index and _if_still_true(f"{folder}/{plan_name(index, args, env)}", env)
    return plan


def plan_name(index: "tuple[Grammar, list[str]]", args: list[str], env: dict[str, str]) -> str:
    """Name a plan by its arguments and variables, so that two terminals that differ in TMUX each keep theirs."""
    grammar, variables = index
    return key_for((grammar, decisive(args, grammar), [(name, env[name]) for name in variables if name in env]))


def is_remembered(argv: list[str]) -> bool:
    """Whether this command's output is stored like a plan. The aterm terminal runs these before every launch."""
    return argv[:1] in (["catalog"], ["overlay"]) and "--json" in argv


def stored_answer(question: list[str], env: dict[str, str]) -> str | None:
    answer: str | None = _if_still_true(f"{folder_for(question, env)}/{ANSWER}", env)
    return answer


def repeat_answer(argv: list[str]) -> bool:
    """Print what this command line printed last time, if nothing that it read has changed."""
    answer = stored_answer(argv, environment.of_user())
    if answer is not None:
        try:
            terminal.write(1, answer)
        except OSError as error:
            raise Failure(f"cannot write to stdout: {error.strerror}") from None
    return answer is not None


def load_libraries_path() -> None:
    if sys.flags.no_site:  # a wrapper from `shim` starts without it
        import site

        del sys.path[0]  # `site` puts it back behind the standard library
        site.main()
