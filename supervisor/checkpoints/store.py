"""One repository's stored content. Each file's bytes and each directory's listing lie once, named by their digest.

Nothing here is ever changed, only added, and removed by `retention`, so a kill spoils no checkpoint.
"""

import os

from policies.errors import Failure
from supervisor.base.cpython import hashlib
from supervisor.base.locks import take_lock
from supervisor.base.system import decode, encode, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Final

    Entry = tuple[int, int, str, str]
    """A mode, a size, a digest and a note. The note is empty, `GIT`, or a key of `selection.REASONS`.

    What is left out has no content, and in place of a digest anything that shows whether it has changed.
    """

# An entry is a plain tuple, which a launch loads from its cache fastest. These are its fields.
MODE: "Final" = 0
SIZE: "Final" = 1
DIGEST: "Final" = 2
NOTE: "Final" = 3
GIT = "git"
"""The note of a git directory."""
CHUNK_BYTES = 4 << 20
_PATIENCE_SECONDS = 10


def is_kept(entry: "Entry") -> bool:
    return entry[NOTE] in ("", GIT)


def new_hash(data: bytes = b"") -> "hashlib.blake2b":
    return hashlib.blake2b(data, digest_size=20)


def digest_of(data: bytes) -> str:
    return new_hash(data).hexdigest()


def chunks_of(file: int, size: int) -> "Iterator[bytes]":
    """At most `size` bytes, so that a file that keeps growing has an end."""
    at = 0
    while at < size and (chunk := os.pread(file, min(CHUNK_BYTES, size - at), at)):
        at += len(chunk)
        yield chunk


class Store:
    """Inside `with`, nothing is removed from it by another process."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.objects = f"{path}/objects"
        self.linked = f"{path}/linked"
        """Holds an empty file for each object that is still a hard link into a repository."""
        self.added: list[str] = []

    def __enter__(self) -> "Store":
        self.lock = os.open(self.objects, os.O_RDONLY | os.O_DIRECTORY)
        if not take_lock(self.lock, shared=True, patience=_PATIENCE_SECONDS):
            os.close(self.lock)
            raise Failure(f"gc is still at work in {self.path}; try again")
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.lock)

    def make(self) -> None:
        for folder in (os.path.dirname(self.path), self.path):
            os.makedirs(folder, 0o700, exist_ok=True)
        for name in ("objects", "linked", "caches", "seats"):
            os.makedirs(f"{self.path}/{name}", 0o700, exist_ok=True)

    def path_of(self, digest: str) -> str:
        return f"{self.objects}/{digest}"

    def has(self, digest: str, size: int) -> bool:
        """The size counts, since a kill, a full disk or a power cut can leave a part of one."""
        try:
            return os.stat(digest, dir_fd=self.lock).st_size == size
        except FileNotFoundError:
            return False

    def put(self, data: bytes) -> str:
        """A new object is written in place, which halves the work. One that a kill cut short has the wrong size."""
        digest = digest_of(data)
        try:
            file = os.open(digest, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.lock)
        except FileExistsError:
            if not self.has(digest, len(data)):
                self.add([data], digest)
            return digest
        try:
            write_all(file, data)
        finally:
            os.close(file)
        self.added.append(digest)
        return digest

    def put_file(self, file: int, size: int) -> tuple[int, str]:
        """Returns the size that was read, and the digest."""
        if size <= CHUNK_BYTES:
            data = b"".join(chunks_of(file, size))
            return len(data), self.put(data)
        return self.add(chunks_of(file, size))

    def add(self, chunks: "Iterable[bytes]", name: str | None = None) -> tuple[int, str]:
        """Write an object under `name`, or else under its digest."""
        staged, size, hashing = f".{os.urandom(8).hex()}", 0, new_hash()
        file = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.lock)
        try:
            for chunk in chunks:
                write_all(file, chunk)
                size += len(chunk)
                if name is None:
                    hashing.update(chunk)
            name = name or hashing.hexdigest()
            os.rename(staged, name, src_dir_fd=self.lock, dst_dir_fd=self.lock)
        except BaseException:
            os.unlink(staged, dir_fd=self.lock)
            raise
        finally:
            os.close(file)
        self.added.append(name)
        return size, name

    def link(self, directory: int, name: str, file: int, digest: str) -> bool:
        """Hold the open `file` by a hard link, until `retention.copy_linked` copies it. False if that cannot be."""
        os.close(os.open(f"{self.linked}/{digest}", os.O_WRONLY | os.O_CREAT, 0o600))
        try:
            os.link(name, digest, src_dir_fd=directory, dst_dir_fd=self.lock, follow_symlinks=False)
        except OSError:
            return False
        if os.path.samestat(os.lstat(digest, dir_fd=self.lock), os.fstat(file)):
            return True
        os.unlink(digest, dir_fd=self.lock)  # something else has taken the name since it was opened
        return False

    def flush(self) -> None:
        """Have what was added on the disk, before the only other copy is overwritten."""
        for name in (*self.added, "."):
            file = os.open(name, os.O_RDONLY, dir_fd=self.lock)
            try:
                os.fsync(file)
            finally:
                os.close(file)

    def read(self, digest: str) -> bytes:
        try:
            with open(self.path_of(digest), "rb", buffering=0) as file:
                data = file.readall()
        except FileNotFoundError:
            data = None
        if data is None or digest_of(data) != digest:
            raise Damaged(self.path_of(digest))
        return data

    def put_listing(self, entries: "dict[str, Entry]") -> str:
        rows = [
            f"{mode:o} {size} {digest} {note} {name}\0" for name, (mode, size, digest, note) in sorted(entries.items())
        ]
        return self.put(encode("".join(rows)))

    def listing(self, digest: str) -> "dict[str, Entry]":
        rows = [row.split(" ", 4) for row in decode(self.read(digest)).split("\0")[:-1]]
        return {name: (int(mode, 8), int(size), content, note) for mode, size, content, note, name in rows}


class Damaged(Failure):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path}, a part of this checkpoint, is missing or damaged; choose another with --to")
        self._path = path

    def discard(self) -> None:
        """Remove it, so that it is stored afresh."""
        if os.path.exists(self._path):
            os.unlink(self._path)
