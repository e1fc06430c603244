"""The verbs that prompts and status bars call, and a plain `allow`. Importing click would take longer than they do.

Their modules in `verbs` give the help and the usage errors, and then call these same functions.
"""

import sys

from policies.errors import Failure, UsageError
from supervisor.base import environment
from supervisor.base.system import read_regular
from supervisor.base.terminal import printable, write
from supervisor.base.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_DESCRIPTION_BYTES = 16 << 20
_MAX_GRANT_SHOWN = 60


def answer(argv: list[str]) -> bool:
    """Whether this command line was one of ours, and is done."""
    match argv:
        case ["version" | "--version"]:
            version()
        case ["whoami"] | ["whoami", "--json"]:
            whoami("--json" in argv)
        case ["statusline", *flags] if {"--subagent", "--color"}.issuperset(flags):
            statusline("--subagent" in flags, "--color" in flags)
        case ["allow", *words, "--seat", seat] if _are_plain(words):
            _allow(words, seat)
        case ["allow", "--seat", seat, *words] if _are_plain(words):
            _allow(words, seat)
        case ["allow", *words] if _are_plain(words):
            _allow(words, None)
        case _:
            return False
    return True


def _are_plain(words: list[str]) -> bool:
    return bool(words) and not any(word.startswith("-") for word in words)


def _allow(words: list[str], seat: str | None) -> None:
    from supervisor.cli.allowing import allow

    sys.exit(allow(words, seat))


def version() -> None:
    _print(VERSION)


def statusline(subagent: bool, color: bool) -> None:
    env = environment.of_user()
    seat = _current_seat(env)
    name = seat["name"] if seat else env.get("AGENT_GIT_ATTRIBUTION_ROLE")
    if not name:
        return
    label = printable(name)
    if color and seat and seat["color"] and not env.get("NO_COLOR"):
        red, green, blue = bytes.fromhex(seat["color"][1:])
        label = f"\x1b[38;2;{red};{green};{blue}m{label}\x1b[0m"
    if seat and seat["degraded"]:
        label += f" (degraded: {', '.join(seat['degraded'])})"
    if seat and seat["waiting"] and not subagent:
        more = f" and {len(seat['waiting']) - 1} more" * (len(seat["waiting"]) > 1)
        label += f" (asks for {printable(seat['waiting'][0][-_MAX_GRANT_SHOWN:])}{more}: acompose allow)"
    _print(*_subagent_rows(label) if subagent else [label])


def _subagent_rows(label: str) -> list[str]:
    import json

    try:
        tasks = [(task["id"], task.get("description") or "") for task in json.load(sys.stdin)["tasks"]]
    except (ValueError, LookupError, TypeError, RecursionError, AttributeError):  # the last, if stdin is closed
        raise UsageError('--subagent reads {"tasks": [{"id": ...}]} on stdin') from None
    return [json.dumps({"id": name, "content": f"{label} {printable(str(text))}".rstrip()}) for name, text in tasks]


def whoami(as_json: bool) -> None:
    import json

    seat = _current_seat(environment.of_user())
    if seat is None:
        raise Failure("not inside a seat; start one with: acompose ROLE HARNESS")
    if as_json:
        _print(json.dumps(seat, indent=2))
        return
    rows = [
        *((key, seat[key]) for key in ("role", "name", "purpose", "harness", "workspace", "home", "bundle")),
        ("skills", ", ".join(seat["skills"])),
        ("mcp", ", ".join(seat["mcp"]["selected"])),
        *_sandbox_rows(seat["sandbox"]),
        ("asked for", ", ".join(seat["waiting"])),
        *(("withheld", phrase) for phrase in seat["withheld"]),
        *(("degraded", f"{step}: {reason}") for step, reason in seat["degraded"].items()),
        ("launch", seat["launch_id"]),
    ]
    _print(*(printable(f"{label:<10} {value}") for label, value in rows if value))


def _sandbox_rows(sandbox: "dict[str, Any]") -> list[tuple[str, str]]:
    if sandbox["backend"] == "off":
        return [("sandbox", "off")]
    return [
        ("sandbox", sandbox["backend"]),
        ("writable", ", ".join(sandbox["writable"])),
        ("granted", ", ".join(sandbox["grants"])),
        ("hidden", ", ".join(sandbox["hide"])),
        ("network", "open" if sandbox["network"] is None else ", ".join(sandbox["network"]) or "closed"),
    ]


def _current_seat(env: dict[str, str]) -> "dict[str, Any] | None":
    """The description that the launch left for this seat, or None outside one."""
    if not (path := env.get(environment.SEAT)):
        return None
    import json  # a prompt outside any seat does not pay for it

    from supervisor.base.live_record import read_summary

    try:
        description = json.loads(read_regular(path, _MAX_DESCRIPTION_BYTES) or b"")
        seat = {"launch_id": env.get(environment.LAUNCH_ID), **description, "waiting": []}
    except (OSError, ValueError, TypeError):
        raise Failure(f"{path}: this seat's description is missing or damaged; launch it again") from None
    if summary := read_summary(environment.state_of(env), seat["launch_id"]):
        seat |= {"sandbox": seat["sandbox"] | summary["sandbox"], "waiting": summary["waiting"]}
    return seat


def _print(*lines: str) -> None:
    try:
        write(1, "".join([f"{line}\n" for line in lines]).encode(errors="backslashreplace").decode())
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        raise Failure(f"cannot write to stdout: {error.strerror}") from None
