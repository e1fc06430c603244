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
    remedies = [f"acompose changes {short}", f"acompose undo {short}"] if has_changes else []
    remedies += [f"acompose audit show {short}"] if saved or not has_changes else []
    remedies += ["acompose trust"] if record.get("awaiting_trust") else []
    line = printable(f"seat {short} {', and '.join(said)}; see {' or '.join(remedies)}")
    status.say(line)
    if plan["exit_notice"]:
        leave_notice(plan["exit_notice"], line)


def clauses(record: "ExitBody", summary: "ChangeSummary | None", workspace: str) -> "Iterator[str]":
    def some(paths: "Collection[str]") -> str:
        names = [path.removeprefix(f"{workspace}/") for path in sorted(paths)]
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
        yield f"changed what can run later ({some(dangerous)})"
    if waiting := record.get("awaiting_trust"):
        yield f"left git settings that wait for your approval ({some(waiting)})"
    if worktrees := record.get("lost_worktrees"):
        yield f"made a worktree only in its own home ({some(worktrees)}), whose branch `git worktree prune` frees"
    if saved := record.get("saved_files"):
        yield f"saved {'a file' if saved == 1 else f'{saved:,} files'} in its own home or /tmp"
