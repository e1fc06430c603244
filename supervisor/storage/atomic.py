"""Writes that a kill at any moment leaves whole: the old content or the new."""

import contextlib
import os
import stat
from pathlib import Path

STAGE_PREFIX = ".stage-"


def stage_name() -> str:
    """A name for something that is built beside its target and then renamed."""
    return STAGE_PREFIX + os.urandom(8).hex()


def replace_entry(
    path: Path | str, data: bytes, mode: int | None, *, directory: int | None = None, durable: bool = False
) -> None:
    """Put a file at `path`, replacing a link instead of following it. With no `mode`, the umask decides."""
    staged = os.path.join(os.path.dirname(path), stage_name())
    try:
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666, dir_fd=directory)
        with open(descriptor, "wb") as file:
            if mode is not None:
                os.fchmod(descriptor, mode)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        os.replace(staged, path, src_dir_fd=directory, dst_dir_fd=directory)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(staged, dir_fd=directory)
        raise OSError(error.errno, error.strerror, str(path)) from None


def replace_link(path: Path | str, target: Path | str, *, directory: int | None = None) -> None:
    staged = os.path.join(os.path.dirname(path), stage_name())
    os.symlink(target, staged, dir_fd=directory)
    try:
        os.replace(staged, path, src_dir_fd=directory, dst_dir_fd=directory)
    except OSError:
        os.unlink(staged, dir_fd=directory)
        raise


def write_file(path: Path, data: bytes | str, mode: int | None = None) -> None:
    """Write a user's file. A linked dotfile stays a link, and the mode survives unless one is given."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    replace_entry(target, data.encode() if isinstance(data, str) else data, mode, durable=True)


def make_private_directory(path: Path) -> Path:
    """Make a directory of our state, with any missing parents, for this user alone."""
    if not path.parent.is_dir():
        make_private_directory(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path
