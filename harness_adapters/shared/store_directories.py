"""Opening directories in a conversation store, where a seat may put a link in the place of any."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def directory_in(top: Path, relative: Path | str) -> Iterator[int]:
    """A descriptor of a directory beneath `top`, which is made if need be. No link beneath `top` is followed."""
    descriptor = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in Path(relative).parts:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)
