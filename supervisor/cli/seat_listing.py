"""Seats' records in words, for `ps`. A list of all past seats has to be quick, so pydantic is not loaded for it."""

import contextlib
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from policies.world import World, abbreviate
from supervisor.base import plans
from supervisor.base.record_lookup import quiet_seconds, read_record, tokens_in
from supervisor.base.seat_record import SUFFIX, records_folder
from supervisor.base.system import replace_file
from supervisor.base.terminal import printable
from supervisor.base.version import VERSION
from supervisor.output import legible

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

HEADER = ("ID", "NAME", "ROLE", "HARNESS", "STATE", "TIME", "TOKENS", "COST", "CHANGES", "DENIED", "REPOSITORY", "LAST")
Row = tuple[float, tuple[str, ...]]
"""When a seat began, and its cells under `HEADER`."""
_MAX_NEWS = 120
_INTERNAL = ("began", "mark", "turn", "error", "claims", "awaits_runner")
_COUNTED_CHANGES = {"added": "+{}", "modified": "~{}", "deleted": "-{}"}


def all_rows(world: World) -> list[Row]:
    """Oldest first. The rows of settled records are cached, for as long as their files are unchanged."""
    state, folder = str(world.state), records_folder(str(world.state))
    key, stored = plans.unpack(f"{folder}/rows") or (None, {})
    own_key = (VERSION, os.stat(__file__).st_mtime_ns, str(world.home))
    cached: dict[str, tuple[int, Row]] = stored if key == own_key else {}
    kept: dict[str, tuple[int, Row]] = {}
    rows: list[Row] = []
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
        stack.callback(os.close, directory := os.open(folder, os.O_RDONLY))
        for name in [each for each in os.listdir(directory) if each.endswith(SUFFIX)]:
            try:
                modified = os.stat(name, dir_fd=directory).st_mtime_ns
            except FileNotFoundError:
                continue
            if (known := cached.get(name)) and known[0] == modified:
                kept[name] = known
                rows.append(known[1])
            elif record := read_record(state, name.removesuffix(SUFFIX)):
                rows.append((record["began"], cells_of(world, record)))
                if record["is_settled"]:
                    kept[name] = modified, rows[-1]
    if kept != cached:
        with contextlib.suppress(OSError):
            replace_file(f"{folder}/rows", plans.pack((own_key, kept)), 0o600)
    return sorted(rows)


def cells_of(world: World, record: "SeatRecord") -> tuple[str, ...]:
    from supervisor.audit.wording import SHORT_ID, cost, duration, token_total

    cells = (
        record["launch_id"][:SHORT_ID],
        record["name"],
        record["role"],
        record["harness"],
        record["state"],
        duration(max(0, (record["ended"] or time.time()) - record["began"])),
        record["tokens"] and token_total(tokens_in(record)),
        record["tokens"] and cost(record["dollars"]),
        changes_of(record),
        str(len(record["denied"]) or ""),
        record["repository"] and abbreviate(world, Path(record["repository"])),
        " ".join(news_of(record)[: 4 * _MAX_NEWS].split())[:_MAX_NEWS],
    )
    return tuple(legible(cell or "-") for cell in cells)


def changes_of(record: "SeatRecord") -> str:
    counts: Any = record["changes"] or {}
    said = [form.format(counts[name]) for name, form in _COUNTED_CHANGES.items() if counts.get(name)]
    commits = counts.get("commits")
    return " ".join([*said, *([f"{commits} commit{'s' * (commits != 1)}"] if commits else [])])


def news_of(record: "SeatRecord") -> str:
    """What a running seat last did, or why an ended one ended, or else what it reported."""
    from supervisor.audit.wording import duration

    if record["ended"] is not None or record["mark"]:
        return record["cause"] or record["report"] or ""
    if record["activity"] and record["last_activity"]:
        return f"{duration(quiet_seconds(record))} ago: {record['activity']}"
    return record["activity"] or ""


def table_of(rows: list[Row], width: int | None) -> str:
    """One line for each seat, cut to `width`. It is many times quicker than `print_table`, which folds."""
    header = (HEADER[0], "STARTED", *HEADER[1:])
    days = (time.strftime("%Y-%m-%d %H:%M", time.localtime(began)) for began, _ in rows)
    table = [header, *((cells[0], day, *cells[1:]) for day, (_, cells) in zip(days, rows, strict=True))]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    form = "  ".join([*(f"%-{each}s" for each in widths[:-1]), "%s"])
    # Only the last column is cut, and never to nothing.
    width = width and max(width, sum(widths[:-1]) + 2 * len(widths) + 20)
    return "\n".join([(form % row)[:width] for row in table])


def details_of(world: World, record: "SeatRecord") -> list[str]:
    """All of one record, with its report last."""
    from supervisor.audit.wording import cost

    cells, tokens = dict(zip(HEADER, cells_of(world, record), strict=True)), record["tokens"]
    counted = "{input:,} in, {output:,} out, {cache_read:,} from the cache, {cache_write:,} to the cache"
    facts = {
        "seat": " ".join(filter(None, (record["launch_id"], record["name"]))),
        "role": " on ".join(filter(None, (record["role"], record["harness"]))),
        "workspace": record["workspace"] and abbreviate(world, Path(record["workspace"])),
        "state": ": ".join(filter(None, (record["state"], record["cause"]))),
        "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record["began"])),
        "time": cells["TIME"],
        "last": record["activity"] if record["ended"] else news_of(record),
        "conversation": record["conversation"],
        "models": ", ".join(record["models"]),
        "tokens": tokens and counted.format_map(tokens),
        "cost": tokens and cost(record["dollars"]),
        "changes": changes_of(record),
    }
    lines = [f"{title:<14}{text}" for title, text in facts.items() if text]
    lines += [f"{'denied':<14}{call}" for call in record["denied"]]
    report = ["", *record["report"].expandtabs(4).splitlines()] if record["report"] else []
    return [printable(line) for line in (*lines, *report)]


def record_data(record: "SeatRecord") -> dict[str, Any]:
    """A record as `--json` prints it."""
    from policies.audit import timestamp_of

    def moment(seconds: float | None) -> str | None:
        return None if seconds is None else timestamp_of(datetime.fromtimestamp(seconds, UTC))

    data = {name: value for name, value in record.items() if name not in _INTERNAL}
    times = {"started": record["began"], "ended": record["ended"], "last_activity": record["last_activity"]}
    return data | {name: moment(seconds) for name, seconds in times.items()}
