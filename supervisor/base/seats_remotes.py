"""The remote URLs that seats have put in real git configs. The keeper never logs in to one of these."""

import os

from supervisor.base.system import digest


def folder_in(state: str) -> str:
    """Where the keeper's knowledge of git lies. No seat can read it."""
    return f"{state}/secrets/git"


def mark_of(state: str, config: str, url: bytes) -> str:
    return f"{folder_in(state)}/{digest(os.fsencode(config) + bytes(1) + url)}.by-seat"


def note(state: str, config: str, urls: list[bytes]) -> None:
    """Call this before the URLs are written to the real path `config`, and write nothing if it raises OSError."""
    for url in urls:
        os.makedirs(folder_in(state), 0o700, exist_ok=True)
        mark = os.open(mark_of(state, config, url), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.fsync(mark)
        finally:
            os.close(mark)
