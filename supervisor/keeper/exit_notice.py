"""The one line for a seat that ends with something dangerous, deleted or saved aside. The next card repeats it."""

from supervisor.base.terminal import printable
from supervisor.checkpoints.notices import leave_notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from policies.audit import ExitBody
    from supervisor.base.seat_state import SeatState
    from supervisor.checkpoints.summary import ChangeSummary
    from supervisor.keeper.status import Status

_MUCH = 20
_NAMED = 2
_MAX_NAME = 60
_SHORT_ID = 8


def give(seat: "SeatState", record: "ExitBody", summary: "ChangeSummary | None", status: "Status") -> None:
    plan, short = seat["plan"], seat["launch_id"][:_SHORT_ID]
    if not (said := list(clauses(record, summary, plan["record"]["workspace"]))):
        return
    saved = record.get("saved_files")
    has_changes = "changes" in record and len(said) > bool(saved)
    beside = record.get("ran_beside", []) if has_changes else []
    remedies = [f"acompose changes {short}"] if has_changes else []
    remedies += [f"acompose undo {short}"] if has_changes and not beside else []  # it would take back theirs too
    remedies += [f"acompose audit show {short}"] if saved or not has_changes else []
    remedies += ["acompose trust"] if record.get("awaiting_trust") else []
    line = printable(f"seat {short} {', and '.join(said)}{_doubt(beside)}; see {' or '.join(remedies)}")
    status.say_after_end(line)
    if plan["exit_notice"] and (len(said) > bool(saved) or _saved_in_home(seat)):
        leave_notice(plan["exit_notice"], line)


def _doubt(beside: list[str]) -> str:
    if not beside:
        return ""
    who = f"seat {beside[0][:_SHORT_ID]}" if len(beside) == 1 else f"{len(beside)} other seats"
    return f"; {who} ran here at the same time, and may have made some or all of these changes"


def _saved_in_home(seat: "SeatState") -> bool:
    """Nearly every agent leaves a file in /tmp, which is no reason to hold up the next launch."""
    from supervisor.base.environment import seat_directory
    from supervisor.sandbox.saved_files import is_temporary, saved_in

    home = reach["home"] if (reach := seat["plan"]["reach"]) else ""
    return not all(is_temporary(path, home) for path in saved_in(seat_directory(seat["env"], seat["launch_id"]), home))


def _with_environments_as_one(paths: "Collection[str]") -> set[str]:
    """A new virtual environment has a dozen such files, which would crowd the others out of the line."""
    tops = [path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")]
    parts = {
        f"{top}{part}": top for top in tops for part in ("pyvenv.cfg", "bin/activate", "bin/Activate", "lib/python")
    }
    return {next((top for part, top in parts.items() if path.startswith(part)), path) for path in paths}


def clauses(record: "ExitBody", summary: "ChangeSummary | None", workspace: str) -> "Iterator[str]":
    def some(paths: "Collection[str]") -> str:
        names = [path.removeprefix(f"{workspace}/") or "./" for path in sorted(paths)]
        names = [name if len(name) <= _MAX_NAME else f"...{name[-_MAX_NAME:]}" for name in names]
        return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")

    if summary:
        counts, lost = summary.counts, []
        if count := counts["repositories_deleted"]:
            lost.append("a git repository" if count == 1 else f"{count} git repositories")
        if counts["deleted"] >= _MUCH:
            lost.append(f"{counts['deleted']:,} files")
        elif summary.untracked_deleted:
            lost.append(f"what git does not have ({some(summary.untracked_deleted)})")
        if summary.refs_deleted:
            lost.append(some(summary.refs_deleted))
        if lost:
            yield f"deleted {' and '.join(lost)}"
        if summary.edits_discarded:
            yield f"discarded uncommitted edits ({some(summary.edits_discarded)})"
    if dangerous := {*record["changed"], *(summary.dangerous if summary else ())}:
        yield f"changed what can run later ({some(_with_environments_as_one(dangerous))})"
    if waiting := record.get("awaiting_trust"):
        yield f"left git settings that wait for your approval ({some(waiting)})"
    if worktrees := record.get("lost_worktrees"):
        yield f"left a worktree in its own home or /tmp ({some(worktrees)}), whose branch `git worktree prune` frees"
    if saved := record.get("saved_files"):
        yield f"saved {'a file' if saved == 1 else f'{saved:,} files'} in its own home or /tmp"
