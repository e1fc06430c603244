"""What a checkpoint leaves out. To be ignored by git is not enough, and a directory with a tracked file is kept."""

import os

from supervisor.base.safe_paths import read_plain_file
from supervisor.base.system import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from policies.dispatch.worktrees import Patterns
    from supervisor.checkpoints.store import Store

MAX_FILES = 250_000
MAX_BYTES = 4 << 30
MAX_LAUNCH_SECONDS = 60
MAX_FILE_BYTES = 100 << 20
MAX_IGNORED_FILE_BYTES = 10 << 20
MAX_IGNORED_FILES = 1000
MAX_IGNORED_BYTES = 50 << 20
MAX_NAMES = 100_000
MAX_DEPTH = 100

REASONS = {
    "built": "dependencies or build output",
    "ignored": f"ignored by git, and over {MAX_IGNORED_FILES:,} files or {MAX_IGNORED_BYTES >> 20} MB",
    "large-ignored": f"ignored by git, and over {MAX_IGNORED_FILE_BYTES >> 20} MB",
    "large": f"over {MAX_FILE_BYTES >> 20} MB",
    "crowded": f"over {MAX_NAMES:,} names in one directory",
    "deep": f"over {MAX_DEPTH} directories deep",
    "limit": f"the workspace is over {MAX_FILES:,} files or {MAX_BYTES >> 30} GB",
    "time": f"not reached in {MAX_LAUNCH_SECONDS} seconds",
    "unreadable": "not readable",
    "special": "a socket, pipe or device",
}
EXPECTED = ("built", "ignored", "large-ignored", "special")
"""The reasons that surprise nobody, and so are not said at a launch."""

_ALWAYS_BUILT = {"node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox"}
_FETCHED = {"vendor", "venv", "Pods", ".terraform", ".direnv"}
_MARKS_OF_BUILT = ("pyvenv.cfg", "CACHEDIR.TAG")
_MAX_INDEX_BYTES = 256 << 20
_MAX_RULES_BYTES = 1 << 18


class CheckoutIndex:
    """The top of a repository's files. Its index is read only if something may have to be left out."""

    def __init__(self, top: str) -> None:
        self.top = top
        self._own = _followed(top, ".git") or f"{top}/.git"
        self._common = _followed(self._own, "commondir") or self._own
        self._tracked: set[str] | None = None
        self.excludes = read_plain_file(f"{self._common}/info/exclude", _MAX_RULES_BYTES) or b""
        try:
            self.index_date = os.lstat(f"{self._own}/index").st_ctime_ns
        except OSError:
            self.index_date = 0

    def tracks(self, path: str) -> bool:
        """Whether the index has this file, or anything in this directory."""
        if self._tracked is None:
            self._tracked = set()
            for name in self._names():
                while name and name not in self._tracked:
                    self._tracked.add(name)
                    name = name.rpartition("/")[0]
        return path[len(self.top) + 1 :] in self._tracked

    def _names(self) -> list[str]:
        if not self.index_date:
            return []
        try:
            shared = [name for name in os.listdir(self._own) if name.startswith("sharedindex.")]
        except OSError:
            return []
        indexes = [read_plain_file(f"{self._own}/{name}", _MAX_INDEX_BYTES) for name in ("index", *shared)]
        return names_in(indexes, read_plain_file(f"{self._common}/config", _MAX_RULES_BYTES) or b"")


def names_in(indexes: list[bytes | None], config: bytes) -> list[str]:
    """What a repository with these index files and this config tracks. A damaged index tracks nothing."""
    from policies.formats.git_index import tracked_paths

    try:
        return [name for index in indexes if index for name in tracked_paths(index, 32 if is_sha256(config) else 20)]
    except ValueError:
        return []


def is_sha256(config: bytes) -> bool:
    return b"objectformat=sha256" in b"".join(config.lower().split())


def _followed(directory: str, name: str) -> str | None:
    if not os.path.isfile(f"{directory}/{name}"):
        return None
    from policies.formats.git_files import MAX_POINTER_BYTES, pointer_target

    named = pointer_target(name, read_plain_file(f"{directory}/{name}", MAX_POINTER_BYTES) or b"")
    return os.path.realpath(os.path.join(directory, decode(named))) if named else None


class Rules:
    """What git would go by in one directory."""

    def __init__(self, base: str, source: str | bytes, outer: "Rules | None", checkout: CheckoutIndex | None) -> None:
        """`source` is the text of ignore patterns, or the digest of a stored file with them."""
        self._base, self._source, self._outer, self._checkout = base, source, outer, checkout
        self._patterns: Patterns | None = None
        self.ignoring: tuple[str | bytes, ...] = (*(outer.ignoring if outer else ()), source)
        self.tracking = checkout.index_date if checkout else 0

    def within(self, directory: str, is_checkout: bool, ignore_file: str) -> "Rules":
        rules = self
        if is_checkout:
            checkout = CheckoutIndex(directory)
            rules = Rules(directory, checkout.excludes, None, checkout)
        return Rules(directory, ignore_file, rules, rules._checkout) if ignore_file else rules

    def tracks(self, path: str) -> bool:
        return bool(self._checkout and self._checkout.tracks(path))

    def ignores(self, store: "Store", path: str, is_directory: bool) -> bool:
        if self.tracks(path):
            return False
        rules: Rules | None = self
        while rules:
            if (verdict := rules._verdict(store, path + "/" * is_directory)) is not None:
                return verdict
            rules = rules._outer
        return False

    def _verdict(self, store: "Store", path: str) -> bool | None:
        if self._patterns is None:
            from policies.dispatch.worktrees import Patterns

            data = store.read(self._source) if isinstance(self._source, str) else self._source
            self._patterns = Patterns(decode(data[:_MAX_RULES_BYTES].removeprefix(b"\xef\xbb\xbf")).splitlines())
        return self._patterns.verdict(path[len(self._base) + 1 :])

    def against_file(self, store: "Store", path: str, size: int) -> str:
        """The reason to leave a file out, or an empty string."""
        if size > MAX_IGNORED_FILE_BYTES and self.ignores(store, path, False):
            return "large-ignored"
        return "large" if size > MAX_FILE_BYTES else ""

    def against_directory(self, store: "Store", path: str) -> str:
        """The same for a directory. Matching ignore rules is slow, so they are asked last."""
        name = os.path.basename(path)
        if name == ".git" or self.tracks(path) or os.path.lexists(f"{path}/.git"):
            return ""
        if _is_always_built(path):
            return "built"
        if is_built_if_ignored(path):
            return "built" if self.ignores(store, path, True) else ""
        return "ignored" if _is_bulky(path) and self.ignores(store, path, True) else ""


def _is_always_built(path: str) -> bool:
    return os.path.basename(path) in _ALWAYS_BUILT or any(os.path.lexists(f"{path}/{mark}") for mark in _MARKS_OF_BUILT)


def is_built_if_ignored(path: str) -> bool:
    """Whether a directory that git ignores holds only dependencies or build output."""
    from policies.sandbox.build_directories import BUILD_DIRECTORIES

    names = _FETCHED.union(*BUILD_DIRECTORIES.values()) - {"tmp"}  # people keep things there too
    return os.path.basename(path) in names or _is_always_built(path)


def _is_bulky(top: str) -> bool:
    """Whether it is too much for an ignored directory. One that holds repositories is somebody's work all the same."""
    pending, files, size = [top], 0, 0
    for directory in pending:
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        return False
                    files += 1
                    if not entry.is_dir(follow_symlinks=False):
                        size += entry.stat(follow_symlinks=False).st_size
                    elif entry.name not in _ALWAYS_BUILT:
                        pending.append(entry.path)
                    if files > MAX_IGNORED_FILES or size > MAX_IGNORED_BYTES:
                        return True
        except OSError:
            continue
    return False
