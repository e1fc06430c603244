"""What a seat may touch: as people write it in `launch.sandbox` and a role's `reach`, and as it is resolved."""

from pathlib import Path
from typing import Literal, NamedTuple

from policies.documents import Model

SandboxMode = Literal["auto", "landlock", "off"]


class NetworkRules(Model):
    allow: tuple[str, ...] | None = None
    """Domains, with `*.` wildcards. None leaves the network open."""


class ReachRules(Model):
    mode: SandboxMode | None = None
    workspace: Literal["write", "read"] | None = None
    allow: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    network: NetworkRules | None = None


Access = Literal["write", "read", "pinned", "hidden", "private"]


class Rule(NamedTuple):
    """What holds at a real path and beneath it, until a deeper rule says otherwise."""

    path: Path
    access: Access
    reason: str
    remedy: str = ""
    explicit: bool = False
    """Somebody asked for it, so a back end that cannot enforce it must refuse."""
    absent: Literal["directory", "remove"] | bytes | None = None
    """For a pin with nothing there yet: a placeholder directory, a placeholder's content, or removal on sight."""
    own_copy: bool = False
    """For a pinned git config: the seat may have a copy of its own to change."""


EVERYTHING_ELSE = Rule(Path("/"), "read", "everything else is read-only", "--allow PATH")


class Reach(NamedTuple):
    """What one seat may touch. The back ends, `why`, the card, the model and the audit all read this."""

    workspace: Path
    rules: dict[Path, Rule]
    grants: dict[str, str]
    """Each grant in force, and who gave it."""
    hidden_variables: tuple[str, ...]
    network: tuple[str, ...] | None
    project_settings: tuple[str, ...] = ()
    """Writable paths in the workspace whose content a harness runs. The exit record names those that changed."""

    def rule_for(self, path: Path) -> Rule:
        return self.rules.get(path) or self.around(path)

    def around(self, path: Path) -> Rule:
        """The rule that would hold at `path` if it had none of its own."""
        return next((self.rules[parent] for parent in path.parents if parent in self.rules), EVERYTHING_ELSE)

    def paths(self, access: Access) -> list[Path]:
        return [path for path, rule in self.rules.items() if rule.access == access]
