"""Copying a child's objects into the real repository, which takes them as it takes a stranger's push."""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterable
from typing import IO

from policies.errors import Failure
from supervisor.base.safe_paths import ParentOf, read_plain_file
from supervisor.base.system import decode, encode
from supervisor.sandbox.git_store.files import put
from supervisor.sandbox.git_store.linked import names_in
from supervisor.sandbox.private_git.contents import MAX_FILE_BYTES, Index, files_beneath
from supervisor.sandbox.private_git.places import GitPlaces

# Of the real repository's settings none may run a program, and so none may fetch.
_GIT = ("git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_COMMITTER_NAME": "acompose",
    "GIT_COMMITTER_EMAIL": "acompose@localhost",
    "LC_ALL": "C",
}
_PATIENCE_SECONDS = 600
_FEWEST_FOR_A_PACK = 100
_OBJECT_FILE = r"[0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(pack|idx)"
_LFS_FILE = r"(..)/(..)/\1\2[0-9a-f]{60}"


class Transfer:
    def __init__(self, places: GitPlaces, scratch: str, search_path: str) -> None:
        """No seat can reach `scratch`, or write a directory in `search_path`."""
        self._places = places
        self._scratch = scratch
        self._env = _VARIABLES | {"PATH": search_path}

    def real(self, *args: str, given: Iterable[str] = ()) -> str:
        """Run git in the real repository, and return what it printed."""
        return self._git({"GIT_DIR": self._places.common}, args, given)

    def _git(
        self,
        variables: dict[str, str],
        args: tuple[str, ...],
        given: Iterable[str] = (),
        *,
        source: IO[bytes] | None = None,
        sink: IO[bytes] | None = None,
    ) -> str:
        lines = None if source else encode("".join(f"{line}\n" for line in given))
        try:
            done = subprocess.run(
                [*_GIT, *args],
                cwd=self._scratch,
                env=self._env | variables,
                input=lines,
                stdin=source,
                stdout=sink or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"git {args[0]} did not end") from None
        if done.returncode:
            raise Failure(f"git {args[0]} failed: {' '.join(decode(done.stderr).splitlines()[-2:])}")
        return decode(done.stdout or b"")

    def copy(self, tips: Collection[str], known: Collection[str], index: Index | None = None) -> None:
        """Give the real repository all that `tips` and `index` need. It has all that the `known` objects need."""
        self._lay_out(is_sha256=any(len(each) == 64 for each in (*tips, *known)), index=index)
        revisions = [*tips, *(f"^{each}" for each in known)]
        scratch, real = {"GIT_DIR": self._scratch}, {"GIT_DIR": self._places.common}
        # In a partial clone objects are missing by design.
        is_partial = any(name.endswith(".promisor") for name in names_in(f"{self._places.common}/objects/pack"))
        packing = ("pack-objects", "--quiet", "--revs", "--indexed-objects", "--local", "--stdout")
        with tempfile.TemporaryFile(dir=self._scratch) as pack:
            self._git(scratch, (*packing, *["--missing=allow-any"] * is_partial), revisions, sink=pack)
            count = int.from_bytes(os.pread(pack.fileno(), 4, 8))
            os.lseek(pack.fileno(), 0, os.SEEK_SET)
            if count and is_partial:
                self._git(real, ("index-pack", "--stdin", "--promisor", "--fsck-objects"), source=pack)
            elif count >= _FEWEST_FOR_A_PACK:
                self._git(real, ("index-pack", "--stdin", "--strict"), source=pack)
            elif count:
                self._git(real, ("unpack-objects", "-q", "--strict"), source=pack)
        if not is_partial:  # an object that the child stored under a false name has arrived under its true one
            only_real = scratch | {"GIT_OBJECT_DIRECTORY": f"{self._places.common}/objects"}
            self._git(only_real, ("rev-list", "--objects", "--quiet", "--indexed-objects", "--stdin"), revisions)
        self._copy_lfs_files()

    def _lay_out(self, *, is_sha256: bool, index: Index | None) -> None:
        """Only regular files come here. A link or an alternate of the child's could lead to a hidden repository."""
        common, scratch = self._places.common, self._scratch
        config = "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n"
        files = {
            "HEAD": b"ref: refs/heads/main\n",
            "config": encode(config + "[extensions]\nobjectformat = sha256\n" * is_sha256),
            "objects/info/alternates": encode(f"{common}/objects\n"),
            "shallow": read_plain_file(f"{common}/shallow", MAX_FILE_BYTES),
            "index": index.data if index else None,
        }
        os.makedirs(f"{scratch}/refs", exist_ok=True)
        for name, data in files.items():
            put(f"{scratch}/{name}", (0o600, data) if data else None)
        for name, directory in files_beneath(f"{self._places.private}/objects"):
            if re.fullmatch(_OBJECT_FILE, name) and not os.path.exists(copy := f"{scratch}/objects/{name}"):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                with contextlib.suppress(FileNotFoundError):  # the child's git has just packed it
                    _link_or_copy(directory, os.path.basename(name), copy)

    def _copy_lfs_files(self) -> None:
        for name, directory in files_beneath(f"{self._places.private}/lfs/objects"):
            real = f"{self._places.common}/lfs/objects/{name}"
            if re.fullmatch(_LFS_FILE, name) and not os.path.lexists(real):
                with contextlib.suppress(FileNotFoundError), ParentOf(real, create=True) as (target, oid):
                    _copy_if_true_to_name(directory, oid, target)


def _open_regular(directory: int, name: str) -> IO[bytes]:
    if not stat.S_ISREG(os.lstat(name, dir_fd=directory).st_mode):
        raise FileNotFoundError(name)
    return open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory), "rb")


def _link_or_copy(directory: int, name: str, copy: str) -> None:
    staged = f"{copy}.{os.urandom(4).hex()}"
    try:
        os.link(name, staged, src_dir_fd=directory, follow_symlinks=False)
    except OSError:  # another file system
        with _open_regular(directory, name) as source, open(staged, "xb") as target:
            shutil.copyfileobj(source, target)
    if stat.S_ISREG(os.lstat(staged).st_mode):
        os.rename(staged, copy)


def _copy_if_true_to_name(source: int, oid: str, target: int) -> None:
    """Never a hard link, through which the child could change it later."""
    staged = f".{os.urandom(4).hex()}.lock"
    with open(os.open(staged, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=target), "w+b") as copy:
        try:
            with _open_regular(source, oid) as original:
                shutil.copyfileobj(original, copy)
            copy.seek(0)
            if hashlib.file_digest(copy, "sha256").hexdigest() == oid:
                os.rename(staged, oid, src_dir_fd=target, dst_dir_fd=target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(staged, dir_fd=target)
