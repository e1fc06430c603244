"""What one launch was asked for, and the inputs that several of its steps read. No step writes to it."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness_adapters.protocol import Adapter, Arguments
from policies.errors import BadInput
from policies.roles.composition import DEFAULT_TIER, PersonChoice
from policies.roles.host_config import HostConfig, load_host_config
from policies.roles.roster import Role, Roster
from policies.world import expand, workspace_of
from supervisor.base.redaction import is_name
from supervisor.roles.repository_plan import RepositoryPlan, projects_root
from supervisor.roles.roster import choose_person, load_roster
from supervisor.sandbox.repositories import repositories_in
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.seat_state import Parent


@dataclass(frozen=True, eq=False)
class Launch:
    world: Recorder
    invocation: "Invocation"
    adapter: Adapter | None
    """None for a command that is no harness of ours."""
    arguments: Arguments

    @property
    def harness(self) -> Adapter:
        assert self.adapter, "a role launch always has an adapter"
        return self.adapter

    @property
    def is_role(self) -> bool:
        return self.invocation["form"] == "role"

    @property
    def program(self) -> str:
        if not self.is_role:
            return self.invocation["command"]
        return self.invocation.get("agent") or self.harness.binary(self.world)

    @property
    def dry_run(self) -> bool:
        return "dry_run" in self.invocation

    @property
    def repo_scope(self) -> bool:
        return "repo_scope" in self.invocation

    @property
    def spec_out(self) -> bool:
        return "spec_out" in self.invocation

    @property
    def verbose(self) -> bool:
        return "verbose" in self.invocation or bool(self.world.variable("AGENT_COMPOSE_VERBOSE"))

    @property
    def model_tier(self) -> str:
        return self.world.variable("AGENT_COMPOSE_MODEL_TIER") or DEFAULT_TIER

    @property
    def parent(self) -> "Parent | None":
        """The sandboxed seat that started this one."""
        return self.invocation.get("parent")

    @property
    def nested_in(self) -> "Parent | None":
        """The parent, if this seat runs inside its sandbox. A dispatched child runs beside it."""
        return self.parent if self.parent and self.parent["inside"] else None

    @cached_property
    def workspace(self) -> Path:
        if self.nested_in:
            return Path(self.nested_in["workspace"])
        return workspace_of(self.world)

    @cached_property
    def repositories(self) -> tuple[Path, ...]:
        """Those beneath the workspace's top."""
        if self.world.home.is_relative_to(self.workspace):
            return ()  # the sandbox refuses it
        return repositories_in(self.world, self.workspace, remember=not self.dry_run)

    @cached_property
    def operating_repositories(self) -> tuple[Path, ...]:
        with contextlib.suppress(BadInput, OSError):  # `person` reports it
            identities = self.host.operating_context if self.host else ()
            return tuple(projects_root(self.world) / identity for identity in identities)
        return ()

    @cached_property
    def given_repositories(self) -> tuple[Path, ...]:
        """Those that the role is given. A child of a sandboxed seat gets only those that its parent can read."""
        with contextlib.suppress(BadInput, OSError):  # `role-composition` reports it
            if self.is_role and self.operating_repositories and self.host:
                plan = RepositoryPlan.of(self.world, self.host, self.roster)
                paths = (plan.root / each.identity for each in plan.for_role(self.role.slug))
                return tuple(path for path in paths if not self.parent or str(path) in self.parent["repositories"])
        return ()

    @cached_property
    def prepared_home(self) -> Path | None:
        named = None if self.repo_scope or not self.is_role else self.world.variable("AGENT_COMPOSE_RUNTIME_HOME")
        return self.path(named) if named else None

    @property
    def stages_home(self) -> bool:
        return self.is_role and not self.repo_scope and not self.prepared_home

    @cached_property
    def host(self) -> HostConfig | None:
        return load_host_config(self.world)

    @cached_property
    def roster(self) -> Roster:
        """The default one, if the host's choice cannot be read. The `person` step reports why."""
        try:
            person = choose_person(self.world, self.host)
        except (BadInput, OSError):
            person = PersonChoice()
        return load_roster(self.world, person)

    @cached_property
    def role(self) -> Role:
        return self.roster.role(self.invocation["role"])

    @cached_property
    def role_slug(self) -> str:
        """Safe in a file name, also when there is no roster to say what the role is called."""
        if not self.is_role:
            return "seat"
        try:
            return self.role.slug
        except (BadInput, OSError):
            typed = self.invocation["role"]  # it may be a prompt in the wrong place, and the slug is logged
            return "".join(each if each.isalnum() else "-" for each in typed[:64]) if is_name(typed) else "unknown"

    def path(self, typed: str) -> Path:
        return expand(self.world, typed, self.world.cwd)
