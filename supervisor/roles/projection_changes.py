"""Changing a projection's files so that a kill or a full disk leaves the old set or the new."""

import contextlib
import marshal
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from policies.errors import Failure, cause_of
from policies.roles.composition import Content, Tree
from supervisor.base.system import write_all
from supervisor.roles.projection_records import FOLDER, SIDECAR
from supervisor.roles.projection_target import ProjectionTarget
from supervisor.storage.atomic import replace_entry


@dataclass
class Changes:
    new: Tree = field(default_factory=dict)
    replaced: Tree = field(default_factory=dict)
    linked: Tree = field(default_factory=dict)
    """Files of ours that the user moved and linked to, by real path."""
    removed: list[str] = field(default_factory=list)
    in_the_way: list[str] = field(default_factory=list)
    """Those of `removed` whose place a new file or directory takes."""
    edits: Tree = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.new or self.replaced or self.linked or self.removed)


def apply(target: ProjectionTarget, changes: Changes, sidecar: bytes, claim: Callable[[], None]) -> list[str]:
    """Make the changes, and return where edits were saved. `claim` records them before any shows."""
    # New files come first, since a full disk can still stop them. The sidecar comes last.
    writes = {**changes.new, **changes.replaced, SIDECAR: Content(sidecar)}
    aside = f"{FOLDER}/saved/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"

    def commit() -> None:
        for path, content in changes.edits.items():
            target.write(f"{aside}/{path}", content)
        try:
            for path in changes.in_the_way:
                target.remove(path)
            for path in (*writes, *set(changes.removed).difference(changes.in_the_way)):
                target.prepare(path)
            claim()
        except OSError:
            for path in changes.new:
                target.prune(path)
            raise
        for path, content in changes.linked.items():
            replace_entry(path, content.data, content.mode)
        for index, (path, content) in enumerate(writes.items()):
            if path == SIDECAR:
                for stale in set(changes.removed).difference(changes.in_the_way):
                    target.remove(stale)
            target.place(str(index), path, content)

    target.clear_stage()
    try:
        for index, (path, content) in enumerate(writes.items()):
            target.stage(str(index), content, exact_mode=path in changes.replaced)
        _run_to_the_end(commit)
    except OSError as error:
        raise Failure(f"{target.root}: cannot project ({cause_of(error)}); free space or fix permissions") from None
    finally:
        target.clear_stage()
    return [f"{aside}/{path}" for path in changes.edits]


def _run_to_the_end(work: Callable[[], None]) -> None:
    """Run `work` in a process that outlives a kill of ours, since no rename covers several files.

    That process shares the projection's lock, so the next launch waits for it.
    """
    reader, writer = os.pipe()
    with open(reader, "rb") as answers:
        try:
            child = os.fork()
            if child == 0:
                _work_and_exit(work, writer)
        finally:
            os.close(writer)
        try:
            answer = answers.read()
        finally:
            with contextlib.suppress(ChildProcessError):  # the caller ignores SIGCHLD
                os.waitpid(child, 0)
    if not answer:
        raise Failure("the projection was interrupted; run the command again")
    if error := marshal.loads(answer):
        raise OSError(*error)


def _work_and_exit(work: Callable[[], None], writer: int) -> None:
    try:
        os.setsid()
        work()
        write_all(writer, marshal.dumps(None))
    except OSError as error:
        write_all(writer, marshal.dumps((error.errno, error.strerror, error.filename and str(error.filename))))
    finally:
        os._exit(0)
