"""The files that belong to a conversation: long tool output, and the snapshots that `/undo` restores."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.conversation_tables import Conversation
from harness_adapters.shared.store_directories import add_file, copy_files, directory_in, names_in

_GIT_CONFIG = b"""[core]
repositoryformatversion = 0
bare = false
autocrlf = false
longpaths = true
symlinks = true
fsmonitor = false
"""


def copy(job: Carry, conversation: Conversation, source: Path, target: Path) -> None:
    """From one of OpenCode's data directories to the other."""
    names = {name for part in conversation["part"] for name in re.findall(r"tool-output/(tool_\w+)", part["data"])}
    if names:
        copy_files((source, "tool-output"), (target, "tool-output"), "|".join(names))
    project = conversation["session"][0]["project_id"]
    for checkout in job.checkouts if re.fullmatch(r"\w+", project) else ():
        _copy_snapshots(job, source, target, f"snapshot/{project}/{hashlib.sha1(os.fsencode(checkout)).hexdigest()}")


def _copy_snapshots(job: Carry, source: Path, target: Path, repository: str) -> None:
    """Only the objects. OpenCode runs git on this repository, which would obey a seat's config and hooks."""
    objects = f"{repository}/objects"
    folders = names_in(source, objects, "[0-9a-f]{2}|pack")
    if not folders:
        return
    target.mkdir(0o700, parents=True, exist_ok=True)
    with directory_in(target, repository) as directory:
        add_file(directory, "config", _GIT_CONFIG)
        add_file(directory, "HEAD", b"ref: refs/heads/main\n")
        with suppress(FileExistsError):
            os.mkdir("refs", dir_fd=directory)
    with directory_in(target, f"{objects}/info") as directory:
        add_file(directory, "alternates", os.fsencode(job.places["objects"]) + b"\n")
    for folder in folders:
        pattern = r"[0-9a-f]+|pack-[0-9a-f]+\.(pack|idx|mtimes)"
        copy_files((source, f"{objects}/{folder}"), (target, f"{objects}/{folder}"), pattern)
