"""The command lines that end in an exec. Every other one is left to `supervisor.cli`."""

from harness_adapters import HARNESSES
from policies.errors import UsageError, did_you_mean
from supervisor.base.verbs import VERB_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, Required, TypedDict

    from supervisor.base.seat_state import Parent

    class Invocation(TypedDict, total=False):
        form: Required[Literal["role", "refresh", "converge"]]
        role: str
        harness: str
        repo_scope: bool
        no_pause: bool
        nested: bool
        sandbox: str
        allow: tuple[str, ...]
        limits: dict[str, str]
        """The values of `LIMIT_FLAGS` as they were typed, by their keys in `launch.limits`."""
        dry_run: bool
        json: bool
        spec_out: str
        request: str
        layout: str
        target: str
        out: str
        command: str
        reapply: bool
        verbose: bool
        parent: Parent
        """Never from a command line: a keeper sets it for a child of its seat."""
        branch: str
        """Never from a command line, like the next two: a dispatched child is kept to this branch."""
        asks_nothing: bool
        """Its prompts are switched off, so it must have a full sandbox."""
        agent: str
        """The program with no adapter that is started in the place of the `shell` harness."""
        gate: bool
        """Never from a command line: it runs the gate for `land`, and so is no harness and needs no checkpoint."""
        through: tuple[str, ...]
        """Never from a command line: a program, such as mise, that starts the harness inside the sandbox."""

    Grammar = tuple[tuple[str, ...], dict[str, int]]
    Decisive = tuple[str | None, tuple[tuple[str, tuple[str, ...]], ...]]

LIMIT_FLAGS = {
    "--minutes": "minutes",
    "--idle-minutes": "idleMinutes",
    "--dollars": "dollars",
    "--memory": "memory",
    "--processes": "processes",
    "--tmp": "tmp",
    "--children": "children",
}
# Whether each flag takes a value.
LAUNCH_FLAGS = {
    "--no-pause": False,
    "--repo-scope": False,
    "--nested": False,
    "--dry-run": False,
    "--json": False,
    "--sandbox": True,
    "--allow": True,
    "--spec-out": True,
    **dict.fromkeys(LIMIT_FLAGS, True),
}
_COMPOSE_FLAGS = {"--layout": True, "--target": True, "--out": True, "--reapply": False, "--verbose": False}
_HELP = ("-h", "--help")


def with_verb(argv: list[str]) -> list[str]:
    """`acompose` may leave out `launch` and `compose`."""
    if not argv or argv[0] in (*_HELP, "--version"):
        return argv
    first = argv[0]
    if first.startswith("-"):
        return ["compose" if first.partition("=")[0] in (*_COMPOSE_FLAGS, "--explain", "--") else "launch", *argv]
    # A role may have a verb's name. Only `shim` takes a harness as its own next word.
    if len(argv) > 1 and first != "shim" and argv[1] in HARNESSES:
        return ["launch", *argv]
    if first in VERB_NAMES:
        return argv
    if "." not in first and "/" not in first and len(argv) > 1 and not argv[1].startswith("-"):
        return ["launch", *argv]
    return ["compose", *argv] if "." in first or "/" in first else argv


def parse(argv: list[str]) -> "tuple[Invocation, list[str]] | None":
    """The invocation and the arguments to pass through, or None if this command line starts nothing."""
    if argv[:1] == ["launch"]:
        return _parse_launch(argv[1:])
    if argv[:1] == ["compose"] and "--" in argv:
        split = argv.index("--")
        return _parse_compose(argv[1:split], argv[split + 1 :])
    return None


def _take_flag(words: list[str], known: dict[str, bool], found: "dict[str, Any]") -> None:
    flag, equals, value = words.pop(0).partition("=")
    if flag not in known:
        raise UsageError(f"unknown flag {flag}{did_you_mean(flag, known)}; see --help")
    if known[flag] and not equals and words:
        value = words.pop(0)
    if (not value) if known[flag] else equals:
        raise UsageError(f"{flag} {'needs a value' if known[flag] else 'takes no value'}; see --help")
    if flag in LIMIT_FLAGS:
        found.setdefault("limits", {})[LIMIT_FLAGS[flag]] = value
        return
    key = flag[2:].replace("-", "_")
    found[key] = (*found.get(key, ()), value) if flag == "--allow" else value or True


def _parse_launch(words: list[str]) -> "tuple[Invocation, list[str]] | None":
    found: Any = {"form": "role"}
    while words and words[0].startswith("-"):
        if words[0] in _HELP:
            return None
        _take_flag(words, LAUNCH_FLAGS, found)
    if len(found) > 1 and words and words[0] in VERB_NAMES and set(words[1:2]).isdisjoint(HARNESSES):
        raise UsageError(_flags_before(words[0], has_grant="allow" in found))
    if len(words) < 2 or words[1].startswith("-"):
        raise UsageError("a launch is [FLAGS] ROLE HARNESS [ARG...], as in: acompose --no-pause engineer claude")
    if "json" in found and "dry_run" not in found:
        raise UsageError("--json goes with --dry-run")
    if "spec_out" in found and "dry_run" in found:
        raise UsageError("--spec-out projects the role, so it cannot go with --dry-run")
    found["role"], found["harness"] = words[:2]
    return found, words[2:]


def _flags_before(verb: str, has_grant: bool) -> str:
    problem = f"{verb} is a command, and flags that come first are only for a launch; put them after {verb}"
    if has_grant and verb in ("dispatch", "launch"):
        return f"{problem}, as in: acompose {verb} --allow GRANT ..."
    remedy = f"{problem} if acompose {verb} --help lists them"
    return f"{remedy}, or give a running seat a grant with: acompose allow GRANT" if has_grant else remedy


def launch_words(invocation: "Invocation") -> list[str]:
    """The flags, role and harness that give this launch."""
    words = []
    for flag, takes_value in LAUNCH_FLAGS.items():
        given: Any = invocation.get(flag[2:].replace("-", "_"), ())
        if flag in LIMIT_FLAGS:
            given = invocation.get("limits", {}).get(LIMIT_FLAGS[flag], ())
        values = given if isinstance(given, tuple) else (given,)
        words += [f"{flag}={value}" if takes_value else flag for value in values]
    return [*words, invocation["role"], invocation["harness"]]


def _parse_compose(words: list[str], command: list[str]) -> "tuple[Invocation, list[str]] | None":
    found: Any = {"form": "converge"}
    while words:
        if words[0] in _HELP:
            return None
        if words[0].startswith("-"):
            _take_flag(words, _COMPOSE_FLAGS, found)
        elif "request" in found:
            raise UsageError(f"compose takes one request, not also {words[0]!r}")
        else:
            found.update(form="refresh", request=words.pop(0))
    if not command:
        raise UsageError("a command must follow --")
    if "request" not in found:
        if found.keys() & {"layout", "target", "out"}:
            raise UsageError("--layout, --target and --out need a request file")
    elif "layout" not in found:
        raise UsageError("a request with a command needs --layout, as in: compose role.kdl --layout claude -- claude")
    elif found.keys() & {"reapply", "verbose"}:
        raise UsageError("--reapply and --verbose do not go with a request")
    found["command"] = command[0]
    return found, command[1:]


def decisive(args: list[str], grammar: "Grammar") -> "Decisive":
    """The part of the pass-through arguments that the planner may see. See `harness_adapters.protocol.Grammar`."""
    verbs, flags = grammar
    own = args[: args.index("--")] if "--" in args else args
    found = []
    for index, word in enumerate(own):
        name, equals, attached = word.partition("=") if word.startswith("-") else (word, "", "")
        if name not in flags and word[:1] == "-" and flags.get(word[:2]):
            name, equals, attached = word[:2], "=", word[2:]
        if name not in flags:
            continue
        count = flags[name]
        values = [attached] if equals and count else own[index + 1 :] if count < 0 else own[index + 1 :][:count]
        if count < 0 and not equals:
            values = values[: next((at for at, value in enumerate(values) if value.startswith("-")), None)]
        found.append((name, tuple(values)))
    return (None if verbs and not args else args[0] if args and args[0] in verbs else ""), tuple(found)
