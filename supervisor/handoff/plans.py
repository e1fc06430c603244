"""The plan, and where plans are kept. `supervisor.launch.shelf` writes them."""

import marshal
import os
import sys

from supervisor.handoff import environment, proof, terminal
from supervisor.handoff.invocation import Stop, decisive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    from supervisor.handoff.invocation import Invocation

    Outcome = tuple[str, str, str, str, float]
    """A step's name, class, outcome (ok, skipped, warned, refused, cancelled, pending), reason and milliseconds."""

    class Plan(TypedDict):
        steps: list[Outcome]
        """In the table's order. The hand-off's own steps are pending."""
        notices: list[str]
        record: str
        """The audit record's fixed members, as JSON."""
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


# A shelf holds one plan for each set of decisive arguments, and the grammar that finds them.
GRAMMAR = "grammar"
ANSWER = "answer"
# These differ between launches that alternate all day, so each value gets its own shelf.
_SHELF_VARIABLES = ("AGENT_COMPOSE_LAUNCH", "AGENT_COMPOSE_MODEL_TIER", "AGENT_COMPOSE_RUNTIME_HOME")
_DIGEST_LENGTH = 24
_MAX_PLAN_BYTES = 256 << 20


def working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise Stop("the working directory no longer exists; change to one that does") from None


def name_for(value: object) -> str:
    return proof.digest(ascii(value).encode())


def shelf_for(request: "Invocation | list[str]", env: dict[str, str]) -> str:
    selectors = [env.get(name) for name in _SHELF_VARIABLES]
    key = (request, working_directory(), selectors, os.geteuid(), __file__, sys.hexversion)
    return f"{environment.state_of(env)}/plans/{name_for(key)}"


def pack(value: "Any") -> bytes:
    data = marshal.dumps(value)
    return proof.digest(data).encode() + data


def unpack(path: str) -> "Any":
    """None if the file is missing or damaged: marshal must never see bytes that we did not write."""
    try:
        data = proof.read_regular(path, _MAX_PLAN_BYTES) or b""
    except OSError:
        return None
    body = data[_DIGEST_LENGTH:]
    return marshal.loads(body) if proof.digest(body).encode() == data[:_DIGEST_LENGTH] else None


def _if_true(path: str, env: dict[str, str]) -> "Any":
    stored = unpack(path)
    try:
        return stored[1] if stored and proof.still_true(stored[0], env) else None
    except (TypeError, ValueError, LookupError):
        return None  # another version of this product wrote it


def stored_plan(invocation: "Invocation", args: list[str], env: dict[str, str]) -> "Plan | None":
    shelf = shelf_for(invocation, env)
    grammar = unpack(f"{shelf}/{GRAMMAR}")
    plan: Plan | None = grammar and _if_true(f"{shelf}/{name_for((grammar, decisive(args, grammar)))}", env)
    return plan


def is_remembered(argv: list[str]) -> bool:
    """aterm asks these before every launch, so their answers are stored like plans."""
    return argv[:1] in (["catalog"], ["overlay"]) and "--json" in argv


def repeat_answer(argv: list[str]) -> bool:
    """Print what this command line printed last time, if nothing that it read has changed."""
    env = environment.of_user()
    answer = _if_true(f"{shelf_for(argv, env)}/{ANSWER}", env)
    if answer is not None:
        try:
            terminal.write(1, answer)
        except OSError as error:
            raise Stop(f"cannot write to stdout: {error.strerror}") from None
    return answer is not None


def fresh_plan(invocation: "Invocation", args: list[str], env: dict[str, str], failed: dict[str, str]) -> "Plan":
    """Plan in a child, so that its threads, descriptors and signal handlers cannot reach the harness.

    A child that sends no plan has said all there is to say, and its exit status is ours.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        import gc

        gc.disable()  # collecting while the libraries import costs a tenth of a cold launch
        os.close(reader)
        if sys.flags.no_site:  # a wrapper from `shim` starts without the libraries on its path
            import site

            site.main()
        from supervisor.launch.planner import plan_and_exit

        plan_and_exit(invocation, args, env, failed, writer)
    os.close(writer)
    with open(reader, "rb") as pipe:
        data = pipe.read()
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except ChildProcessError:  # the caller ignores SIGCHLD
        status = 0 if data else 1
    if status < 0:
        raise Stop(f"planning was killed by signal {-status}; try again")
    plan: Plan | None = marshal.loads(data) if status == 0 else None
    if plan is None:
        sys.exit(status)
    return plan
