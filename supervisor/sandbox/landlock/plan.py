"""Landlock alone. It can only allow, so a hidden path means a rule for each of its neighbours."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from policies.errors import BadInput
from policies.sandbox.devices import DEVICES
from policies.sandbox.grants import WSL_INTEROP
from policies.sandbox.reach import NOT_THERE, Reach, Rule
from policies.world import World
from supervisor.base import kernel
from supervisor.base.keeper_client import summary_path
from supervisor.sandbox.entry import plain_spec
from supervisor.sandbox.gaps import home_gaps
from supervisor.sandbox.landlock.rights import (
    MAKE_DEVICES,
    READ,
    READ_DIR,
    RESOLVE_UNIX,
    SCOPE_ABSTRACT_SOCKETS,
    SCOPE_SIGNALS,
    handled_by,
)
from supervisor.storage.atomic import make_private_directory

if TYPE_CHECKING:
    from policies.audit import BackendName
    from supervisor.base.plans import Spec
    from supervisor.sandbox.landlock.entry import Details

# Before ABI 2 no file can be renamed into another directory, so git and every package manager fail.
OLDEST_ABI = 2

_RUN = Path("/run")
_VOLATILE_NAMES = (".claude.json", ".zsh_history", ".viminfo", ".stage-")


def abi(world: World) -> int:
    cap = world.variable("AGENT_COMPOSE_LANDLOCK_ABI") or "99"
    if not cap.isdecimal():
        raise BadInput(f"AGENT_COMPOSE_LANDLOCK_ABI is {cap!r}, not a whole number; unset it")
    return min(kernel.landlock_abi(), int(cap))


def scopes(world: World, reach: Reach) -> int:
    if abi(world) < 6:
        return 0
    # X11 and some D-Bus sessions listen on abstract sockets.
    return SCOPE_SIGNALS | (0 if "desktop" in reach.grants else SCOPE_ABSTRACT_SOCKETS)


def process_gaps(world: World) -> list[str]:
    """What neither Linux back end can give on this kernel."""
    gaps = ["signals and abstract sockets are open (needs Landlock from Linux 6.12)"] if abi(world) < 6 else []
    return gaps + ([] if kernel.terminal_filter() else ["the terminal can be typed into on this processor"])


class Landlock:
    name: "BackendName" = "landlock"
    nests = mounts = overlays = is_full = False
    stacks = True
    bwrap_stand_in = str(Path(__file__).with_name("bwrap.py"))

    def __init__(self, world: World, why_not_bubblewrap: str | None) -> None:
        self._world = world
        self._abi = abi(world)
        self._why_not_bubblewrap = why_not_bubblewrap

    def unenforceable(self, reach: Reach) -> list[str]:
        explicit = [rule for rule in reach.rules.values() if rule.explicit]
        rules = [f"{rule.reason} inside a writable directory" for rule in _inside_writable(reach, explicit)]
        return list(dict.fromkeys(rules)) + (["network.allow"] if reach.network is not None else [])

    def enforces(self, reach: Reach, rule: Rule) -> bool:
        if _inside_writable(reach, [rule]):
            return False
        if self._abi < 9 and rule.access in NOT_THERE and self._has_socket(rule.path):
            return False
        return rule.access != "private" or not rule.path.is_relative_to("/run")

    def _has_socket(self, path: Path) -> bool:
        return self._world.kind(path) == "other" or "other" in self._world.entries(path).values()

    def _is_wsl(self) -> bool:
        return self._world.kind(Path(WSL_INTEROP)) == "directory"

    def gaps(self, reach: Reach) -> list[str]:
        gaps = {
            "sockets such as tmux's and Docker's are open": self._abi < 9,
            "Windows programs can be started, and run unconfined": self._abi < 9 and self._is_wsl(),
            "files outside the workspace can be truncated": self._abi < 3,
            "file names can be listed, modes and dates changed, and your other terminals opened": True,
        }
        remedy = [f"bubblewrap closes these, but {self._why_not_bubblewrap}"] if self._why_not_bubblewrap else []
        return [
            *gaps_inside_writable(reach),
            *(gap for gap, is_open in gaps.items() if is_open),
            *home_gaps(reach),
            *process_gaps(self._world),
            *remedy,
        ]

    def spec(self, reach: Reach, nested: bool) -> "Spec":
        # Only what exists can get a rule, and the seat reads the answers to its requests there.
        make_private_directory(Path(summary_path(str(self._world.state), "")).parent)
        handled = handled_by(self._abi)
        write = handled & ~MAKE_DEVICES
        closed = [
            # Programs need the system's files in /run, and Landlock cannot give them one of their own.
            *(path for path, rule in reach.rules.items() if rule.access in (*NOT_THERE, "filtered") and path != _RUN),
            Path("/dev"),
        ]
        rules = [("/", READ_DIR), *((f"/dev/{name}", write) for name in DEVICES)]
        for top in (Path("/"), *reach.paths("read"), *reach.paths("layered"), *reach.paths("copied")):
            # Sockets that a grant opened are among these.
            rights = READ if top == Path("/") else READ | RESOLVE_UNIX & handled
            rules += [(str(path), rights) for path in self._all_but(top, closed)]
        rules += [(str(path), write) for path in reach.paths("write")]
        by_path: dict[str, int] = {}
        for path, rights in rules:
            by_path[path] = by_path.get(path, 0) | rights
        details: Details = {
            "handled": handled,
            "rules": by_path,
            "write": write,
            "scoped": scopes(self._world, reach),
            "seccomp": kernel.terminal_filter(),
        }
        return plain_spec(self.name, details)

    def _all_but(self, top: Path, closed: list[Path]) -> Iterator[Path]:
        """The fewest paths that cover `top` without covering anything in `closed`."""
        prefix = os.path.join(top, "")
        beneath = [path for path in closed if str(path).startswith(prefix) and path != top]
        if not beneath or self._world.kind(top) != "directory":
            yield top
            return
        if not self._may_list(top):
            return
        for name, kind in self._world.entries(top, _VOLATILE_NAMES).items():
            if kind != "link" and top / name not in beneath:  # a link is judged where it leads
                yield from self._all_but(top / name, beneath)

    def _may_list(self, directory: Path) -> bool:
        self._world.status(directory)
        return os.access(directory, os.R_OK | os.X_OK)


def gaps_inside_writable(reach: Reach) -> list[str]:
    limits = _inside_writable(reach, reach.rules.values())
    inside = {rule.access for rule in limits}
    in_git = {
        rule.path.is_relative_to(reach.workspace) or rule.path.is_relative_to(reach.repository)
        for rule in limits
        if rule.access == "pinned"
    }
    gaps = {
        "git's hooks and config are writable": True in in_git,
        "a harness's own settings are writable if the seat has no copy of its login": False in in_git,
        "secrets inside a writable directory are readable": "hidden" in inside or "filtered" in inside,
    }
    return [gap for gap, is_open in gaps.items() if is_open]


def _inside_writable(reach: Reach, rules: Iterable[Rule]) -> list[Rule]:
    """The limits among `rules` that Landlock cannot hold."""
    limits = [rule for rule in rules if rule.access in ("hidden", "pinned", "filtered") or rule.explicit]
    writable = reach.paths("write")
    return [rule for rule in limits if any(top in rule.path.parents for top in writable)]
