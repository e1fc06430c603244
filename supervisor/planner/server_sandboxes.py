"""A sandbox for each MCP server that the gateway starts, as the data that `keeper.gateway.server_entry` enters."""

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput
from policies.mcp.servers import Server
from policies.sandbox.grants import NETWORK_PREFIX
from policies.sandbox.reach import Reach, Rule
from policies.sandbox.terms import Terms
from supervisor.mcp.selection import ServerTerms, seats_places
from supervisor.mcp.server_files import server_files
from supervisor.planner.launch import Launch
from supervisor.planner.steps.home import place
from supervisor.planner.steps.sandbox import SandboxChoice, grants_of_nothing, less_unmountable
from supervisor.planner.terms import terms_of
from supervisor.sandbox import git_preparation, resolution
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.entry import sandbox_for
from supervisor.sandbox.features.caches import cache_links, needs_users_runtime_directory, settings_by_variable
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.registry import FEATURES
from supervisor.sandbox.landlock.plan import scopes
from supervisor.sandbox.layers import CACHES_SUFFIX
from supervisor.sandbox.server_reach import ServerCode, ServerReaches

if TYPE_CHECKING:
    from typing import Any

    from supervisor.base.plans import Spec
    from supervisor.base.seat_state import ServerSandbox


class ServerSandboxes:
    def __init__(self, launch: Launch, policy: LaunchPolicy, choice: SandboxChoice, has_seat: bool) -> None:
        assert choice.needs and choice.backend
        self._launch = launch
        self._policy = policy
        self._has_seat = has_seat
        self._given_directories = choice.needs.given_directories
        self._backend = choice.backend
        self._seats_reach = choice.confinement.reach if choice.confinement else None
        self._seats_terms = terms_of(launch, policy, {}, self._given_directories)
        contents = choice.needs.without_harness(launch)
        self._reaches = ServerReaches(ReachBuilder(launch.world, launch.workspace, self._seats_terms, contents))
        self._laid_out: list[tuple[Reach, Spec, dict[str, Any]]] = []
        self.planned: dict[str, ServerSandbox] = {}
        self.grants: dict[str, tuple[str, ...]] = {}
        """What each server has of the grants that it asked for."""
        self.notices: list[str] = []

    def add(self, server: Server, wanted: ServerTerms) -> None:
        launch, world = self._launch, self._launch.world
        terms = self._terms_for(server.name, wanted.grants)
        scripts = [after for word, after in pairwise(server.args) if word in ("-c", "-lc")]
        code = ServerCode(*server_files(world, server), scripts)
        reach = self._reaches.of(server.name, terms, code, avoids_workspace=wanted.avoids_workspace)
        if rules := self._backend.unenforceable(reach):
            raise BadInput(f"{self._backend.name} cannot enforce {', '.join(rules)} for MCP server {server.name}")
        if launch.dry_run:
            return
        joins_network = self._joins_network(terms, reach, wanted)
        if joins_network and self._seats_reach:
            reach = reach._replace(network=self._seats_reach.network)
        confinement, switch = self._with_caches(less_unmountable(Confinement(terms, reach, self._backend)))
        assign: dict[str, str | None] = dict.fromkeys(reach.hidden_variables)
        for feature in FEATURES:
            switch |= feature.variables(world, confinement)
            assign |= feature.replaced_variables(confinement)
        spec, data = self._lay_out(confinement.reach._replace(network=None) if joins_network else confinement.reach)
        if confinement.caches and not self._backend.mounts:
            spec = sandbox_for(spec).widened(spec, [], [str(world.resolve(confinement.caches))])
        self.planned[server.name] = {
            "spec": spec,
            "reach": data,
            "switch": switch,
            "assign": assign,
            "joins_network": joins_network,
            "has_runtime_directory": not needs_users_runtime_directory(reach.grants),
            "avoided": list(map(str, self._seats_places())) if wanted.avoids_workspace else [],
        }

    def _terms_for(self, name: str, wanted: tuple[str, ...]) -> Terms:
        """Policy's locks bound a server's grants. A parent's reach does not, since it has the same server."""
        launch = self._launch
        if not wanted:
            return self._seats_terms
        giver = f"MCP server {name}"
        own = {resolution.canonical_grant(launch.world, launch.workspace, word): giver for word in wanted}
        parent = Terms(**launch.parent["terms"]) if launch.parent else None
        if parent:
            hosts = (grant.removeprefix(NETWORK_PREFIX) for grant in own if grant.startswith(NETWORK_PREFIX))
            network = None if parent.network is None else (*parent.network, *hosts)
            parent = parent._replace(allow={**own, **parent.allow}, network=network)
        terms = terms_of(launch, self._policy, own, self._given_directories, parent)
        held = {grant: giver for grant in own if grant in terms.allow}
        self.grants[name] = tuple(held)
        self.notices += [each for each in terms.notices if each not in self._seats_terms.notices]
        self.notices += grants_of_nothing(launch, terms._replace(allow=held))
        return terms

    def _joins_network(self, terms: Terms, reach: Reach, wanted: ServerTerms) -> bool:
        """Whether it shares a limited seat's loopback and proxy. Hosts of its own need a proxy of its own."""
        if reach.network is None or not self._has_seat or terms.network != self._seats_terms.network:
            return False
        if not self._backend.mounts:  # there is no namespace to join
            return False
        if self._seats_reach and any(self._seats_reach.tokens.get(key) != each for key, each in reach.tokens.items()):
            return False  # the seat's proxy does not know them
        # Its namespaces then lie beneath the seat's, and only Landlock stops the seat from tracing it.
        return not wanted.avoids_workspace or bool(scopes(self._launch.world, reach))

    def _with_caches(self, confinement: Confinement) -> tuple[Confinement, dict[str, str | None]]:
        """Without a private home, variables send its caches to a directory of its own."""
        launch, reach = self._launch, confinement.reach
        if confinement.has_private_home or not reach.layer:
            return confinement, {}
        caches = reach.layer.with_name(f"{reach.layer.name}{CACHES_SUFFIX}")
        setup = settings_by_variable(launch.world, confinement, caches)
        place(launch, caches, "caches", (*cache_links(launch.world, confinement, []), *setup.entries))
        launch.world.kind(caches)
        if self._backend.mounts:  # the others add it to a finished spec, which servers can then share
            reach = resolution.with_rules(launch.world, reach, [Rule(caches, "write", "this server's caches")])
        return confinement._replace(reach=reach, private=caches, caches=caches), dict(setup.env)

    def _lay_out(self, reach: Reach) -> "tuple[Spec, dict[str, Any]]":
        """Servers that differ only in their layers share the work, and the stored bytes."""
        common = reach._replace(layer=None)
        if not (known := next((each for each in self._laid_out if each[0] == common), None)):
            reach = git_preparation.for_a_server(self._launch.world, reach)
            self._laid_out.append(known := (common, self._backend.spec(reach, nested=False), reach.as_data()))
        _, spec, data = known
        return {**spec, "layer": spec["layer"] and str(reach.layer)}, {**data, "layer": str(reach.layer)}

    def _seats_places(self) -> list[Path]:
        writable = self._seats_reach.paths("write") if self._seats_reach else ()
        return seats_places(self._launch.world, (self._launch.workspace, *writable))
