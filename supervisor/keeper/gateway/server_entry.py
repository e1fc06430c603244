"""Confining this process as one MCP server, and then becoming it. It imports built-in modules only.

The server gets a small keeper of its own, as a seat does. That one restores its protections, ends what it leaves
running and merges its layer. It is never told of a launch, so it writes no exit record.
"""

import os
import resource

from policies.errors import Failure
from supervisor.base import channel, environment, plans, terminal
from supervisor.base.cpython import signal
from supervisor.base.system import reap
from supervisor.keeper.startup import new_seat, start_keeper
from supervisor.sandbox.entry import Sandbox, sandbox_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from supervisor.base.plans import Plan
    from supervisor.base.seat_state import SeatState, ServerSandbox

# SIGUSR1 opens Node's debugger, and only Linux 6.12 and later can stop a seat's signals. With this option the debugger
# does not tell whoever asks its port the id that is needed to attach.
_UNLISTED_DEBUGGER = "--inspect-publish-uid=stderr"
_AFTER_EXIT = ("leftover-processes", "git-settings", "placeholders", "layer", "temporary-files")


def become_server(
    seat: "SeatState",
    name: str,
    sandboxes: str | None,
    words: list[str],
    variables: dict[str, str],
    harness_variables: dict[str, str],
    cwd: str | None,
    open_files: int,
    file_events: tuple[int, int] | None = None,
) -> "NoReturn":
    """`sandboxes` is the planner's file, or None for a seat without a sandbox."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for descriptor in file_events or ():  # these are for its keeper alone
        os.set_inheritable(descriptor, False)
    plan = seat["plan"]
    # Of what the launch sets, a server gets only the marks that say which seat it serves.
    marks = {key: value for key, value in plan["assign"].items() if key.startswith("AGENT_")}
    plan |= {"switch": {}, "assign": marks}
    if sandboxes is None:
        _exec(
            words,
            environment.for_seat(seat["env"], plan, seat["launch_id"]) | harness_variables | variables,
            cwd or seat["cwd"],
        )
    if not (stored := plans.unpack(sandboxes)):
        raise Failure("its sandbox's plan is gone; start a new seat")
    own: ServerSandbox = stored[name]
    plan |= {"reach": own["reach"], "sandbox": own["spec"], "switch": own["switch"], "assign": marks | own["assign"]}
    given = {name: value for name, value in harness_variables.items() if name not in own["assign"] | own["switch"]}
    sandbox, env = _enter(seat, plan, own, file_events)
    env = without_places(env | given, own["avoided"])
    env |= {name: value for name, value in given.items() if value == seat["cwd"]}  # it says where the project is
    # Seatbelt starts a command by its full path, and by way of another.
    _, words = sandbox.command(_found(words[0], env | variables), words, env)
    if env["TMPDIR"] == "/tmp" and not own["avoided"]:  # that is the seat's, and npm, tsx and bunx cache code in it
        env["TMPDIR"] = "/var/tmp"
    if own["has_runtime_directory"]:
        env["XDG_RUNTIME_DIR"] = env["TMPDIR"]
    if own["avoided"] and not cwd:
        cwd = env["TMPDIR"]
        # This goes to the server's stderr, so the user sees it only if the server fails.
        terminal.say(f"{name} starts outside the project; if it needs that: acompose mcp tag {name} --trust-workspace")
    env |= variables
    if own["avoided"]:
        env["NODE_OPTIONS"] = f"{_UNLISTED_DEBUGGER} {env.get('NODE_OPTIONS', '')}".strip()
    _exec(words, env, cwd or seat["cwd"])


def _enter(
    seat: "SeatState", plan: "Plan", own: "ServerSandbox", file_events: tuple[int, int] | None
) -> tuple[Sandbox, dict[str, str]]:
    """Start the server's keeper and confine this process. Returns the sandbox and the variables to use in it."""
    launch_id, spec = os.urandom(8).hex(), own["spec"]
    plan["after_exit"] = [step for step in plan["after_exit"] if step in _AFTER_EXIT]
    if plan["keeper"]:
        plan["keeper"]["gateway"] = None
    writable = [rule["path"] for rule in own["reach"]["rules"] if rule["access"] == "write"]
    # The seat has been running, and may have put a link in the way of anything beneath those.
    plan["sandbox"] = spec = sandbox_for(spec).widened(spec, writable, [])
    seats_directory = os.path.realpath(environment.seat_directory(seat["env"], seat["launch_id"]))
    # The model names files in /tmp to its tools. A server that has secrets or grants gets none of the seat's.
    if not own["avoided"] and os.path.isdir(temporary := f"{seats_directory}/tmp"):
        plan["sandbox"] = spec = sandbox_for(spec).with_temporary_files(spec, temporary)
    os.chdir("/")
    if own["joins_network"]:
        from supervisor.sandbox.bubblewrap.joined_network import InNetworkOf

        sandbox: Sandbox = InNetworkOf(seat["pid"], spec)
    else:
        sandbox = sandbox_for(spec)(spec)
    sandbox.prepare(environment.seat_directory(seat["env"], launch_id))
    kept = new_seat(seat["invocation"], [], seat["env"], plan, launch_id, token=os.urandom(16).hex())
    kept["serves"] = seat["launch_id"]
    kept["file_events"] = file_events
    keeper, keepers_parent = start_keeper(kept, sandbox, file_events or ())
    tokens = _token_variables(seat, own, launch_id, keeper) if own["reach"]["tokens"] else {}
    channel.tell(keeper, {"kind": "entered"}, sandbox.enter())
    reap(keepers_parent)
    return sandbox, environment.for_seat(seat["env"], plan, launch_id) | tokens


def _token_variables(seat: "SeatState", own: "ServerSandbox", launch_id: str, keeper: int) -> dict[str, str]:
    """It uses its seat's proxy if it shares that seat's network, and else one of its own."""
    from supervisor.base.stand_ins import variables_for
    from supervisor.keeper.seat_authority import arrange_tokens

    if not own["joins_network"]:
        return arrange_tokens(seat["env"], own["reach"], launch_id, keeper)
    return variables_for(seat["env"], own["reach"], seat["token_access"]) if "token_access" in seat else {}


def without_places(env: dict[str, str], places: list[str]) -> dict[str, str]:
    """Take out what leads to one of `places`, as an activated virtual environment's variables do."""

    def leads_there(text: str) -> bool:
        return any(f"{place}/" in f"{each}/" for each in (text, os.path.realpath(text)) for place in places)

    left = {}
    for name, value in env.items():
        parts = value.split(":") if name.endswith("PATH") else [value]
        if kept := [part for part in parts if not (places and "/" in part and leads_there(part))]:
            left[name] = ":".join(kept)
    return left


def _found(command: str, env: dict[str, str]) -> str:
    paths = [f"{directory}/{command}" for directory in os.get_exec_path(env) if "/" not in command]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), command)


def _exec(words: list[str], env: dict[str, str], cwd: str) -> "NoReturn":
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.chdir(cwd)
    except OSError as error:
        raise Failure(f"cannot change to its cwd: {error.strerror}") from None
    try:
        os.execvpe(words[0], words, env | {"PWD": cwd})
    except OSError as error:
        raise Failure(f"cannot run its command: {error.strerror}") from None
