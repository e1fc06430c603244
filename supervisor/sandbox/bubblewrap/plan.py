"""From a `Reach` to bubblewrap's arguments.

bubblewrap builds the tree. The many single pins and hides go on afterwards through `mounts`: the keeper must
be able to put those back anyway, and each costs a fraction of a bubblewrap mount.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from policies.sandbox import domains
from policies.sandbox.reach import Reach, Rule, ancestors
from supervisor.base import kernel
from supervisor.base.installation import INSTALL_ROOT
from supervisor.sandbox.bubblewrap import mounts
from supervisor.sandbox.landlock.plan import process_gaps, scopes
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    import subprocess

    from policies.audit import BackendName
    from supervisor.base.plans import Operation, Protection, Spec
    from supervisor.sandbox.bubblewrap.entry import Details

_SYSTEM_DIRECTORIES = ("/usr/bin", "/bin", "/run/current-system/sw/bin")
# Root's own uid is enough to write these, with no capability at all.
_KERNEL_CONTROLS = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs")
_PRIVATE = {Path(path): Rule(Path(path), "private", "") for path in ("/run", "/tmp")}
_TRIAL = f"import sys; sys.path.append({{!a}}); from {__package__}.entry import try_out; try_out({{!a}})"


def find(world: Recorder) -> "Bubblewrap | None":
    found = world.program("bwrap")
    # It runs outside the sandbox, so never one that a seat could have put on PATH.
    if found and found.parent.as_posix() not in (*_SYSTEM_DIRECTORIES, "/usr/local/bin"):
        found = _system_program(world, "bwrap") or (found if _is_out_of_reach(world, found) else None)
    holder = _system_program(world, "cat")
    return Bubblewrap(world, found, holder) if found and holder else None


def _system_program(world: Recorder, name: str) -> Path | None:
    return next((path for each in _SYSTEM_DIRECTORIES if world.kind(path := Path(each, name)) == "file"), None)


def _is_out_of_reach(world: Recorder, program: Path) -> bool:
    """Any checkout may have been some seat's workspace."""
    places = (*program.parents, *world.resolve(program).parents)
    in_checkout = any(world.kind(up / ".git") != "absent" for up in places if up != world.home)
    return program.is_absolute() and not in_checkout and world.cwd not in places and world.state not in places


class Bubblewrap:
    name: "BackendName" = "bubblewrap"
    nests = stacks = mounts = True

    def __init__(self, world: Recorder, program: Path, holder: Path) -> None:
        self._world = world
        self._program = program
        self._holder = holder

    def start_trial(self) -> "subprocess.Popen[bytes]":
        """In a new interpreter: after a fork, the planner would have to copy every page that it touches."""
        import subprocess  # a launch with no sandbox does not wait for it

        spec = self.spec(Reach(Path("/"), _PRIVATE, {}, (), None), nested=False)
        argv = [sys.executable, "-ISc", _TRIAL.format(str(INSTALL_ROOT), spec)]
        return subprocess.Popen(
            argv, cwd="/", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def unenforceable(self, reach: Reach) -> list[str]:
        return []

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        return True

    def gaps(self, reach: Reach) -> list[str]:
        return process_gaps(self._world)

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        words = [str(self._program), "--unshare-user", *(["--unshare-net"] if reach.network is not None else [])]
        # /proc stays writable because a nested sandbox writes its id maps there.
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc"]
        words += [word for path in reach.paths("private") for word in ("--tmpfs", str(path))]
        tree: list[str] = []
        protections: list[Protection] = [_protect("pin", path) for path in _KERNEL_CONTROLS if os.geteuid() == 0]
        opened_beneath = {
            up for path, rule in reach.rules.items() if rule.access in ("write", "read") for up in ancestors(path)
        }
        for path, rule in reach.in_order():
            around = reach.around(path)
            if rule.access == "write" and around.access != "write":
                tree += ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", str(path), str(path)]
            elif rule.access == "read" and around.access != "read":
                tree += ["--ro-bind-try", str(path), str(path)]
                protections += _anchors(rule, around)
            elif (
                rule.access in ("hidden", "pinned") and path in opened_beneath and self._world.kind(path) == "directory"
            ):
                tree += ["--tmpfs", str(path)] if rule.access == "hidden" else ["--ro-bind", str(path), str(path)]
                protections += _anchors(rule, around)
            elif rule.access in ("hidden", "pinned") and not (nested and rule.own_copy):
                protections += [*_anchors(rule, around), _protection(rule, around)]
        if nested:  # the seat's copies of git configs are there
            shares = reach.rule_for(reach.workspace).access == "write"
            tree += ["--bind" if shares else "--ro-bind", mounts.SEAT_DIRECTORY, mounts.SEAT_DIRECTORY]
        details: Details = {
            "base": words,
            "tree": tree,
            "holder": str(self._holder),
            "nested": nested,
            "scoped": scopes(self._world, reach),
            "seccomp": kernel.terminal_filter(),
        }
        protected = {up for each in protections for up in ancestors(Path(each["path"]))}
        return {
            "backend": self.name,
            "has_namespaces": True,
            "protections": list({(each["operation"], each["path"]): each for each in protections}.values()),
            "ports": domains.listening_ports(reach.network),
            "fixed": [str(path) for path in reach.paths("write") if path in protected],
            "details": details,
        }


def _protect(operation: "Operation", path: Path | str, absent: str | bytes | None = None) -> "Protection":
    return {"operation": operation, "path": str(path), "absent": absent}


def _anchors(rule: Rule, around: Rule) -> "list[Protection]":
    """A mount moves with a renamed parent, so each parent in a writable tree becomes a mount too."""
    if around.access != "write":
        return []
    above = ancestors(rule.path)
    between = above[: above.index(around.path)]
    return [_protect("anchor", up) for up in reversed(between)]


def _protection(rule: Rule, around: Rule) -> "Protection":
    if rule.access == "hidden":
        # An empty file suits a tool's settings, but in a workspace git would commit the emptiness.
        return _protect("close" if around.access == "write" else "hide", rule.path, rule.absent)
    return _protect("copy" if rule.own_copy else "pin", rule.path, rule.absent)
