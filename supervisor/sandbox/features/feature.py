"""What a part of the sandbox can do. Each method does nothing unless the feature overrides it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox.reach import Reach, ReachRules
from policies.sandbox.terms import Terms
from policies.world import World
from supervisor.base.seat_state import GitAccess
from supervisor.sandbox.backends import Backend
from supervisor.sandbox.builder import ReachBuilder


class Confinement(NamedTuple):
    """What the `sandbox` step decided."""

    terms: Terms
    reach: Reach
    backend: Backend
    private: Path | None = None
    """The seat's own writable directory, once it has one."""
    is_nested: bool = False
    caches: Path | None = None
    """Where variables send tools' caches, for a seat whose home cannot be written."""
    git: GitAccess | None = None
    replaces_own_sandbox: bool = False

    @property
    def has_private_home(self) -> bool:
        """Whether the home is writable, with the user's caches in it."""
        return self.backend.overlays and not self.is_nested and self.reach.rule_for(self.reach.home).access == "home"


class Feature:
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        """Add to `terms` what everyone says of this feature's keys. Limits add up, so nobody lifts another's."""
        return terms

    def apply(self, builder: ReachBuilder) -> None:
        """Add the rules, variables and hosts that follow from the terms."""

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str | None]:
        """Variables for the seat. Our own commands inside it still see the user's values."""
        return {}

    def replaced_variables(self, confinement: Confinement) -> Mapping[str, str | None]:
        """The same, where the user's value may be a secret and so is not kept."""
        return {}

    def for_the_model(self, confinement: Confinement) -> Iterable[str]:
        return ()

    def summary(self, confinement: Confinement) -> str | None:
        """A few words for the card's `sandbox` row."""
        return None

    def card_rows(self, confinement: Confinement) -> Iterable[tuple[str, str]]:
        return ()
