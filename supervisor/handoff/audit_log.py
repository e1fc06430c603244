"""The sink that appends every audit record: one whole JSON object a line, under any concurrency."""

import posix
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    Steps = dict[str, tuple[str, str, str, float]]
    """Each step's class, outcome, reason and milliseconds."""

FORMAT_VERSION = 1


def quote(text: str | None) -> str:
    """JSON for a string. `json` is slow to import, and nearly all of our strings need no escape."""
    if text is not None and text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    if text is None:
        return "null"
    from _json import encode_basestring_ascii

    return encode_basestring_ascii(text)


def open_log(state: str) -> int:
    """Open today's log, by the UTC date."""
    path = f"{state}/audit/{time.strftime('%Y-%m-%d', time.gmtime())}.jsonl"
    flags = posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT | posix.O_NOFOLLOW | posix.O_NONBLOCK
    try:
        return posix.open(path, flags, 0o600)
    except FileNotFoundError:
        from os import makedirs

        makedirs(state, 0o700, exist_ok=True)
        makedirs(f"{state}/audit", 0o700, exist_ok=True)
        return posix.open(path, flags, 0o600)


def append(log: int, event: str, launch_id: str, pid: int, user: str, members: str) -> None:
    """Append one record. `members` is JSON without the outer braces."""
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    timestamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}Z"
    line = (
        f'{{"v":{FORMAT_VERSION},"event":"{event}","timestamp":"{timestamp}","launch_id":{quote(launch_id)},'
        f'"pid":{pid},"user":{quote(user)},"host":{quote(posix.uname().nodename)},{members}}}\n'
    ).encode()
    # One write to an O_APPEND file is never interleaved with another.
    written = posix.write(log, line)
    if written < len(line):
        # The disk is full. Take the fragment back, or it would spoil the next record too.
        end = posix.lseek(log, 0, 1)
        if posix.fstat(log).st_size == end:
            posix.ftruncate(log, end - written)
        raise OSError(28, "No space left on device")


def degraded(steps: "Steps") -> list[str]:
    return [name for name, step in steps.items() if step[1] == "warned"]


def array(texts: list[str]) -> str:
    return f"[{','.join(map(quote, texts))}]"


def launch_members(fixed: str, steps: "Steps", parent_id: str | None, warm: bool, args: list[str]) -> str:
    """A `launch` or `refused` record: the plan's `fixed` members, and those that differ each time."""
    listed = [
        f'{{"name":"{name}","class":"{step_class}","outcome":"{outcome}",'
        f'"reason":{quote(reason or None)},"duration_ms":{milliseconds:.2f}}}'
        for name, (step_class, outcome, reason, milliseconds) in steps.items()
    ]
    return (
        f'{fixed},"parent_id":{quote(parent_id)},"warm":{"true" if warm else "false"},'
        f'"degraded":{array(degraded(steps))},"flags":{array(flag_names(args))},"steps":[{",".join(listed)}]'
    )


def flag_names(args: list[str]) -> list[str]:
    """The flags among a harness's arguments, without anything that could be a value or a prompt."""
    names = []
    for word in args[: args.index("--")] if "--" in args else args:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if name[:1] == "-" and len(name) <= 40 and name.isascii() and name.replace("-", "").isalpha():
            names.append(name)
    return names
