"""Taking one checkpoint."""

import errno
import fcntl
import os

from supervisor.base import plans
from supervisor.base.safe_paths import is_within
from supervisor.base.system import encode, write_new
from supervisor.checkpoints import history
from supervisor.checkpoints.allowance import Allowance
from supervisor.checkpoints.directory import DirectoryReader
from supervisor.checkpoints.scan import WorkspaceScan
from supervisor.checkpoints.selection import REASONS
from supervisor.checkpoints.store import Damaged, Store, digest_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from supervisor.base.plans import CheckpointPlan
    from supervisor.checkpoints.directory import Seen

    class Cache(TypedDict):
        """What the last scan of a workspace saw, whichever seat it was for."""

        shape: int
        listing: str
        seen: dict[str, Seen]
        held: tuple[int, int]
        """The number and bytes of its files."""
        judged: tuple[int, int]
        """The same, when all of it was last held against the limits."""


_CACHE_VERSION = 1
# A small ignored directory is kept, and may then grow. So a launch looks again once the workspace has grown by this.
_GROWTH = (2000, 200 << 20)
_NAMED = 3


def cache_path(store: str, workspace: str) -> str:
    return f"{store}/caches/{digest_of(encode(workspace))}"


def read_cache(path: str) -> "Cache | None":
    cache: Cache | None = plans.unpack(path)
    return cache if cache and cache["shape"] == _CACHE_VERSION else None


def take(plan: "CheckpointPlan", launch_id: str, kind: "history.Kind", unless: str = "") -> dict[str, str]:
    """Add a checkpoint to a seat's history, `unless` it would have that listing. Returns `Allowance.surprises`."""
    with Store(plan["store"]) as store:
        listing, surprises = scan(store, plan, kind)
        if listing != unless:
            history.append(history.history_path(store.path, launch_id), kind, listing)
        return surprises


def scan(store: Store, plan: "CheckpointPlan", kind: "history.Kind") -> tuple[str, dict[str, str]]:
    """Store the workspace as it is now. Returns the digest of its listing, and `Allowance.surprises`."""
    cache = read_cache(cache_path(store.path, plan["workspace"]))
    try:
        if cache and os.path.exists(store.path_of(cache["listing"])):
            try:
                return _scan(store, plan, kind, cache)
            except Damaged as damage:
                damage.discard()
        return _scan(store, plan, kind, None)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        from supervisor.checkpoints.retention import sweep

        fcntl.flock(store.lock, fcntl.LOCK_UN)
        sweep(store.path)  # or the half that was written would keep the disk full
        raise OSError(error.errno, error.strerror, store.path) from None


def _scan(
    store: Store, plan: "CheckpointPlan", kind: "history.Kind", cache: "Cache | None"
) -> tuple[str, dict[str, str]]:
    held, judged = (cache["held"], cache["judged"]) if cache else ((0, 0), (0, 0))
    has_grown = any(now - then > max(most, then // 10) for now, then, most in zip(held, judged, _GROWTH, strict=True))
    anew = not cache or (kind == "launch" and has_grown)
    is_watched = kind not in ("periodic", "exit")
    allowance = Allowance(held, judges_anew=anew, is_launch=kind == "launch", shows_progress=is_watched)
    reader = DirectoryReader(store, allowance, plan["placeholders"], thorough=kind not in ("launch", "periodic"))
    scanning = WorkspaceScan(reader, cache["seen"] if cache else {})
    git, workspace = plan["git"], plan["workspace"]
    tops = [git, workspace] if git and not is_within(git, workspace) else [workspace]
    try:
        listing = store.put_listing({top: entry for top in tops if (entry := scanning.top(top, top == git))})
    finally:
        allowance.end_progress()
    if not cache or reader.has_learned or anew or listing != cache["listing"]:
        sizes = [seen["size"] for seen in scanning.seen.values()]
        held = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
        judged = held if anew else (min(held[0], judged[0]), min(held[1], judged[1]))
        new: Cache = {
            "shape": _CACHE_VERSION,
            "listing": listing,
            "seen": scanning.seen,
            "held": held,
            "judged": judged,
        }
        staged = store.path_of(f".{os.urandom(8).hex()}")  # among the objects, a sweep removes what a kill leaves
        write_new(staged, plans.pack(new), 0o600)
        os.rename(staged, cache_path(store.path, workspace))
    return listing, allowance.surprises


def words_for(surprises: dict[str, str], workspace: str) -> list[str]:
    """A line for each reason."""
    lines = []
    for reason in dict.fromkeys(surprises.values()):
        names = [path.removeprefix(f"{workspace}/") for path, why in surprises.items() if why == reason]
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        lines.append(f"the checkpoint leaves out {', '.join(names[:_NAMED])}{more} ({REASONS[reason]})")
    return lines
