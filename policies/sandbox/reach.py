"""What a seat may touch: as people write it in `launch.sandbox` and a role's `reach`, and as it is resolved."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from policies.formats.documents import Model
from policies.sandbox.modes import SandboxMode


class NetworkRules(Model):
    allow: tuple[str, ...] | None = None
    """Domains, with `*.` wildcards. None leaves the network open."""


class ReachRules(Model):
    mode: SandboxMode | None = None
    workspace: Literal["write", "read"] | None = None
    allow: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    network: NetworkRules | None = None
    secrets: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Each variable for which a seat gets a stand-in, and the hosts to which the proxy sends its value."""


Access = Literal["write", "read", "pinned", "hidden", "absent", "private", "home", "layered", "copied", "filtered"]
"""pinned: read-only inside something writable. hidden: closed, with all beneath it. absent: not there unless opened.
private: the seat's own, and empty. home: the same, but what is written lasts in the layer. layered: copy-on-write.
copied: the seat has a copy of the file. filtered: a copy less secret values.
"""
NOT_THERE: tuple[Access, ...] = ("hidden", "absent", "private", "home")
"""Beneath these a seat sees nothing of the machine's own, unless a deeper rule shows it."""


class Rule(NamedTuple):
    """What holds at a real path and beneath it, until a deeper rule says otherwise."""

    path: Path
    access: Access
    reason: str
    remedy: str = ""
    explicit: bool = False
    """Somebody asked for it, so a back end that cannot enforce it must refuse."""
    absent: Literal["directory", "remove"] | bytes | None = None
    """For a pin with nothing there yet: a placeholder directory, a placeholder's content, or removal on sight.
    A layered directory can have a placeholder too."""
    own_copy: bool = False
    """For a pin with a `source`: that takes writes."""
    git_directory: str | None = None
    """For a pin with a `source`: the git directory in whose store that lies."""
    is_git_log: bool = False
    """For a pin with a `source`: it is a reflog or `FETCH_HEAD`, which git has to write."""
    is_other_worktree: bool = False
    """For a pin: it is the git directory of a worktree that the seat does not work in."""
    shown: bool = False
    """For a pin: where nothing is there by default, it is there and read-only.
    For an absent directory: an empty one stands there, so that a write fails and does not land in the private home."""
    link_to: str | None = None
    """For a pinned link: its target."""
    holds_programs: bool = False
    """For a layered directory: a seat's install there gives way to the user's."""
    databases: Sequence[str] = ()
    """For a layered directory: the files in it that index a cache."""
    is_throwaway: bool = False
    """For a layered directory: no write outlasts the seat."""
    source: str | None = None
    """For a writable directory: what is mounted there, even inside another writable one.
    For a pin: what a back end that can mount puts in its place."""


class Copy(NamedTuple):
    data: bytes
    mode: int


EVERYTHING_ELSE = Rule(Path("/"), "read", "everything else is read-only", "--allow PATH")
_PLACES = ("workspace", "home", "repository", "layer")


@lru_cache(maxsize=4096)
def ancestors(path: Path) -> tuple[Path, ...]:
    """`path.parents`, made once: rules share nearly all of theirs, and paths are slow to make and to hash."""
    parent = path.parent
    return () if parent == path else (parent, *ancestors(parent))


def _without_defaults(rule: Rule) -> dict[str, Any]:
    return {key: value for key, value in rule._asdict().items() if value != Rule._field_defaults.get(key, ...)}


class Reach(NamedTuple):
    """What one seat may touch. The back ends, `why`, the card, the model and the audit all read this."""

    workspace: Path
    rules: dict[Path, Rule]
    grants: Mapping[str, str]
    """Each grant in force, and who gave it."""
    hidden_variables: tuple[str, ...]
    network: tuple[str, ...] | None
    project_settings: tuple[str, ...] = ()
    """Writable paths in the workspace whose content a harness runs. The exit record names those that changed."""
    network_ceilings: tuple[tuple[str, ...], ...] = ()
    """Further lists, each of which must allow a private address before the seat reaches it."""
    home: Path = Path("/")
    repository: Path = Path("/")
    layer: Path | None = None
    """Where the writes of this repository's seats to their homes last."""
    copies: Mapping[Path, Copy] = {}
    """The content of each copied or filtered file. It is not in a plan."""
    kept_variables: tuple[str, ...] = ()
    """These are passed even if they look like secrets."""
    notices: tuple[str, ...] = ()
    always_keeps_writes: bool = False
    """They join the layer even if the workspace is read-only."""
    tokens: Mapping[str, Any] = {}
    """Each stand-in, with its `supervisor.base.stand_ins.Token`."""
    token_setup: Mapping[str, Any] = {}
    git: Mapping[str, Any] | None = None
    """For a seat whose keeper looks after git: `supervisor.sandbox.git_preparation.Prepared`."""
    private_git: Mapping[str, Any] | None = None
    """For a child that is kept to its `branch`: its worktree's `own` git directory, and what it is `shown` of the
    common one."""

    def as_data(self) -> dict[str, Any]:
        """Plain values, for a plan."""
        rules = [_without_defaults(rule) | {"path": str(rule.path)} for rule in self.rules.values()]
        places = {key: getattr(self, key) and str(getattr(self, key)) for key in _PLACES}
        return self._asdict() | places | {"rules": rules, "grants": dict(self.grants), "copies": {}}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Reach":
        rules = [Rule(**rule | {"path": Path(rule["path"])}) for rule in data["rules"]]
        places: dict[str, Any] = {key: data[key] and Path(data[key]) for key in _PLACES}
        return cls(**data | places)._replace(rules={rule.path: rule for rule in rules})

    def rule_for(self, path: Path) -> Rule:
        return self.rules.get(path) or self.around(path)

    def around(self, path: Path) -> Rule:
        """The rule that would hold at `path` if it had none of its own."""
        return next(filter(None, map(self.rules.get, ancestors(path))), EVERYTHING_ELSE)

    def in_order(self) -> list[tuple[Path, Rule]]:
        """Each rule before those beneath it."""
        return sorted(self.rules.items(), key=lambda item: item[0].parts)

    def throwaway_in_workspace(self) -> list[Path]:
        return [path for path, rule in self.rules.items() if rule.is_throwaway and self.workspace in ancestors(path)]

    def paths(self, access: Access) -> list[Path]:
        return [path for path, rule in self.rules.items() if rule.access == access]
