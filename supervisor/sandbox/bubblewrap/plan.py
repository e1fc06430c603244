"""Finding and trying bubblewrap, and turning a `Reach` into mounts.

bubblewrap makes the namespaces. The mounts go on afterwards, through `tree` and `mounts`: older versions have no
overlays, the keeper must be able to put pins back anyway, and each costs a fraction of a bubblewrap mount.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from policies.sandbox import domains
from policies.sandbox.reach import Reach, Rule, ancestors
from supervisor.base import kernel
from supervisor.base.installation import INSTALL_ROOT
from supervisor.base.system import remove_tree
from supervisor.base.users_programs import SYSTEM_DIRECTORIES
from supervisor.sandbox.bubblewrap.layout import Layout, lay_out
from supervisor.sandbox.bubblewrap.private_git import as_mounted
from supervisor.sandbox.bubblewrap.tree import HOST
from supervisor.sandbox.gaps import NO_OVERLAYS, build_gaps
from supervisor.sandbox.landlock.plan import process_gaps, scopes
from supervisor.storage.atomic import stage_name
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from policies.audit import BackendName
    from supervisor.base.plans import Spec
    from supervisor.sandbox.bubblewrap.entry import Details
    from supervisor.sandbox.layers import Overlay

_TRIAL = f"import sys; sys.path.append({{!a}}); from {__package__}.entry import try_out; try_out({{!a}})"


def find(world: Recorder) -> "Bubblewrap | None":
    found = world.program("bwrap")
    # It runs outside the sandbox, so never one that a seat could have put on PATH.
    if found and found.parent.as_posix() not in (*SYSTEM_DIRECTORIES, "/usr/local/bin"):
        found = _system_program(world, "bwrap") or (found if _is_out_of_reach(world, found) else None)
    holder = _system_program(world, "cat")
    if holder and holder.is_relative_to("/run"):
        # It starts where /run is empty. Its own name stays, since one program may serve under many.
        holder = world.resolve(holder.parent) / holder.name
    return Bubblewrap(world, found, holder) if found and holder else None


def _system_program(world: Recorder, name: str) -> Path | None:
    return next((path for each in SYSTEM_DIRECTORIES if world.kind(path := Path(each, name)) == "file"), None)


def _is_out_of_reach(world: Recorder, program: Path) -> bool:
    """Any checkout may have been some seat's workspace."""
    places = (*program.parents, *world.resolve(program).parents)
    in_checkout = any(world.kind(up / ".git") != "absent" for up in places if up != world.home)
    return program.is_absolute() and not in_checkout and world.cwd not in places and world.state not in places


class Bubblewrap:
    name: "BackendName" = "bubblewrap"
    nests = stacks = mounts = is_full = True
    bwrap_stand_in = ""

    def __init__(self, world: Recorder, program: Path, holder: Path) -> None:
        self._world = world
        self._program = program
        self._holder = holder
        self.why_no_overlays = ""

    @property
    def overlays(self) -> bool:
        return not self.why_no_overlays

    def trial(self) -> bytes:
        """Enter a sandbox once, and return what `entry.try_out` printed.

        In a new interpreter: after a fork, the planner would have to copy every page that it touches.
        """
        import subprocess  # a launch with no sandbox does not wait for it

        world = self._world.unrecorded()
        # On the file system that layers will be on.
        layer = world.resolve(world.state if world.state.is_dir() else world.home) / stage_name()
        overlay: Overlay = {
            "path": "/tmp",
            "shows_real": False,
            "shows_layer": True,
            "holds_programs": False,
            "is_kept": False,
            "databases": [],
        }
        tree = Layout([{"kind": "overlay", "path": "/tmp", "source": ""}], [overlay], [], "")
        spec = self._spec(Reach(Path("/"), {}, {}, (), None, layer=layer), tree, nested=False)
        argv = [sys.executable, "-ISc", _TRIAL.format(str(INSTALL_ROOT), spec)]
        try:
            return subprocess.run(
                argv, cwd="/", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            ).stdout
        finally:
            remove_tree(layer)

    def unenforceable(self, reach: Reach) -> list[str]:
        return []

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        return True

    def gaps(self, reach: Reach) -> list[str]:
        no_overlays = [f"{NO_OVERLAYS} ({self.why_no_overlays})"]
        no_overlays += build_gaps(reach)
        return [*no_overlays * (not self.overlays), *process_gaps(self._world)]

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        reach = as_mounted(reach)
        return self._spec(reach, lay_out(self._world, reach, nested=nested, overlays=self.overlays), nested)

    def _spec(self, reach: Reach, layout: Layout, nested: bool) -> "Spec":
        words = [str(self._program), "--unshare-user", *(["--unshare-net"] if reach.network is not None else [])]
        # /proc stays writable because a nested sandbox writes its id maps there.
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--tmpfs", "/run"]
        details: Details = {
            "arguments": [*words, "--dev-bind", "/", HOST],
            "holder": str(self._holder),
            "mounts": layout.mounts,
            "overlays": layout.overlays,
            "settings": layout.settings,
            "git_directories": sorted({rule.git_directory for rule in reach.rules.values() if rule.git_directory}),
            "placeholders": layout.placeholders,
            "nested": nested,
            "scoped": scopes(self._world, reach),
            "seccomp": kernel.terminal_filter(),
        }
        protected = {up for each in layout.protections for up in ancestors(Path(each["path"]))}
        return {
            "backend": self.name,
            "has_namespaces": True,
            "protections": layout.protections,
            "ports": domains.listening_ports(reach.network),
            "fixed": [str(path) for path in reach.paths("write") if path in protected],
            "layer": str(reach.layer) if layout.overlays else None,
            "details": details,
        }
