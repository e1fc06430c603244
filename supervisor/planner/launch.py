"""What the steps of one launch share."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from harness_adapters.protocol import Adapter, Arguments, Seat, Setup, Skills
from policies.composition import Bundle, PersonChoice
from policies.errors import BadInput
from policies.host_config import HostConfig, load_host_config
from policies.launch_policy import LaunchPolicy, LaunchRules
from policies.roster import Role, Roster
from policies.servers import FoundServer
from policies.world import expand, repository_root
from supervisor.compose.roster import choose_person, load_roster
from supervisor.handoff.system import read_regular
from supervisor.home.staging import home_for
from supervisor.inventory.selection import Selection, select_servers
from supervisor.sandbox.explanation import Confinement
from supervisor.sandbox.seat_variables import SANDBOX_VARIABLES
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.handoff.invocation import Invocation
    from supervisor.keeper.ward import Parent
    from supervisor.planner.runner import Result


@dataclass
class Draft:
    """Each field is written by one step, and read only by steps that the table puts after it."""

    world: Recorder
    invocation: "Invocation"
    adapter: Adapter | None
    """None for a command that is no harness of ours."""
    arguments: Arguments
    results: "dict[str, Result]" = field(default_factory=dict)
    notices: dict[str, list[str]] = field(default_factory=dict)
    setups: dict[str, Setup] = field(default_factory=dict)

    depth: int = 0
    policy: LaunchPolicy = field(default_factory=lambda: LaunchPolicy(LaunchRules.model_construct()))
    confinement: Confinement | None = None
    sandbox_gaps: tuple[str, ...] = ()
    operating_base: str = ""
    appendix: str = ""
    workspace_context: str = ""
    composed: Bundle | None = None
    composed_role: str | None = None
    projected: int = 0
    warnings: list[str] = field(default_factory=list)
    settled: tuple[Path, Setup] | None = None
    skills: Skills = field(default_factory=Skills)
    scope: Selection | None = None
    """None unless the role's own servers are in force."""
    left_out: list[FoundServer] = field(default_factory=list)
    private_files: list[Path] = field(default_factory=list)

    # A step that timed out may still finish. Its result is final, so what it leaves behind does not count.
    @property
    def bundle(self) -> Bundle | None:
        return None if "role-composition" in self.degraded() else self.composed

    @property
    def home(self) -> Path | None:
        return self.settled[0] if self.settled and "runtime-home" not in self.degraded() else None

    @property
    def harness(self) -> Adapter:
        assert self.adapter, "a role launch always has an adapter"
        return self.adapter

    @property
    def dry_run(self) -> bool:
        return "dry_run" in self.invocation

    @property
    def verbose(self) -> bool:
        return "verbose" in self.invocation or bool(self.world.variable("AGENT_COMPOSE_VERBOSE"))

    @cached_property
    def workspace(self) -> Path:
        if self.nested_in:
            return Path(self.nested_in["workspace"])
        root = repository_root(self.world)
        # People keep dotfiles in a repository at the top of their home.
        return root if root and not self.world.home.is_relative_to(root) else self.world.cwd

    @property
    def nested_in(self) -> "Parent | None":
        """The sandboxed seat that this one runs inside of. A dispatched child has a parent but runs outside it."""
        parent = self.invocation.get("parent")
        return parent if parent and parent["inside"] else None

    def own_directory(self, *distinctions: object) -> Path:
        """A seat can plant files in its home, so seats share one only if all that they may reach is the same."""
        seat = self.confinement
        reach = seat and (seat.backend.name, seat.terms.read_only, seat.terms.hide, seat.terms.network)
        grants = seat and sorted(seat.terms.allow)
        within = self.nested_in and self.nested_in["home"]
        harness = self.adapter.name if self.adapter else "command"
        home = home_for(self.world, self.role_slug, harness, self.workspace, reach, grants, within, *distinctions)
        return Path(within, f".nested-{home.name}") if within else home

    @cached_property
    def prepared_home(self) -> Path | None:
        named = None if "repo_scope" in self.invocation else self.world.variable("AGENT_COMPOSE_RUNTIME_HOME")
        return expand(self.world, named, self.world.cwd) if named else None

    @property
    def stages_home(self) -> bool:
        return self.invocation["form"] == "role" and "repo_scope" not in self.invocation and not self.prepared_home

    @cached_property
    def host(self) -> HostConfig | None:
        return load_host_config(self.world)

    @cached_property
    def person(self) -> PersonChoice:
        """The `person` step reports why, when this falls back to the default roster."""
        try:
            return choose_person(self.world, self.host)
        except (BadInput, OSError):
            return PersonChoice()

    @cached_property
    def roster(self) -> Roster:
        return load_roster(self.world, self.person)

    @cached_property
    def role(self) -> Role:
        return self.roster.role(self.invocation["role"])

    @cached_property
    def selection(self) -> Selection:
        selection = select_servers(self.world, self.roster, self.role_slug, self.policy.rules.mcp)
        if "parent" not in self.invocation:
            return selection
        parents = self.invocation["parent"]["servers"]
        beyond = {
            each.name: "the parent seat does not have it" for each in selection.servers if each.name not in parents
        }
        servers = tuple(each for each in selection.servers if each.name not in beyond)
        return selection._replace(servers=servers, omitted={**selection.omitted, **beyond})

    @cached_property
    def role_slug(self) -> str:
        """Safe in a file name, also when there is no roster to say what the role is called."""
        try:
            return self.role.slug
        except (BadInput, OSError, KeyError):  # `compose --` names no role
            return "".join(each if each.isalnum() else "-" for each in self.invocation.get("role", "seat"))[:64]

    @property
    def seat_name(self) -> str:
        name = self.bundle.identity.seat_name(self.harness.name) if self.bundle else self.role_slug
        session = self.world.variable("AOS_NATIVE_SESSION") or ""
        return f"{name} {session}" if len(session) == 4 and session.isascii() and session.isalnum() else name

    @property
    def seat(self) -> Seat:
        return self.seat_in(self.home)

    def seat_in(self, home: Path | None) -> Seat:
        slug = self.role_slug if self.invocation["form"] == "role" else self.composed_role or "seat"
        staged = bool(home) and self.stages_home
        seat = Seat(self.world, slug, self.arguments, self._store, home, staged, self.skills if staged else Skills())
        return (
            seat._replace(reach=self.confinement.reach, sandbox_variables=SANDBOX_VARIABLES)
            if self.confinement
            else seat
        )

    def degraded(self) -> dict[str, str]:
        """The steps that have warned so far, with their reasons, in the table's order."""
        return {name: result.reason for name, result in self.results.items() if result.outcome == "warned"}

    def notify(self, step: str, *lines: str) -> None:
        self.notices.setdefault(step, []).extend(lines)

    def _store(self, folder: Literal["mcp", "notes"], suffix: str, text: str) -> Path:
        from hashlib import sha256

        data = text.encode(errors="surrogateescape")
        path = self.world.state / folder / f"{self.seat.role}-{sha256(data).hexdigest()[:12]}{suffix}"
        if self.nested_in and folder == "mcp":  # the parent's sandbox hides the usual folder
            path = Path(self.nested_in["home"], f".nested-{path.name}")
        if not self.dry_run:
            if not path.is_file() or read_regular(str(path), len(data)) != data or path.stat().st_mode & 0o077:
                make_private_directory(path.parent)
                replace_entry(path, data, 0o600)
            self.world.wrote(path, data)
        self.private_files.append(path)
        return path
