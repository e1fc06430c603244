"""The hosts that a seat may reach: `launch.sandbox.network`. The keeper's proxy enforces the list."""

from collections.abc import Mapping

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox import domains
from policies.sandbox.grants import NETWORK_PREFIX
from policies.sandbox.logins import place_of
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import Terms, listed_hosts
from policies.world import World
from supervisor.base.secrets import without_secret_options
from supervisor.sandbox.builder import ReachBuilder
from supervisor.sandbox.features.caches import Caches
from supervisor.sandbox.features.feature import Confinement, Feature
from supervisor.sandbox.tool_settings import ToolSettings

_PROXY_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"),
    *("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)


class Network(Feature):
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        granted = tuple(grant.removeprefix(NETWORK_PREFIX) for grant in terms.allow if grant.startswith(NETWORK_PREFIX))
        network = domains.common(listed_hosts(policy.rules.sandbox), listed_hosts(role))
        network = domains.common(network, terms.harness_hosts)
        network = None if network is None else network + granted
        return terms._replace(
            mirrors_closed_by=policy.locks.get("sandbox.network.allow", ""),
            network=domains.common(network, parent.network if parent else None),
            network_ceilings=tuple((*entries, *granted) for entries in policy.network_ceilings),
        )

    def apply(self, builder: ReachBuilder) -> None:
        """A mirror is the user's word, so it is no part of a list that somebody has locked."""
        terms, settings = builder.terms, ToolSettings(builder.world, builder.workspace, builder.rule_around)
        for service in domains.services_in(terms.network or ()):
            for place in dict.fromkeys(filter(None, map(place_of, settings.mirrors(service)))):
                if domains.allowed([service], *domains.split(place)):
                    continue
                if not terms.mirrors_closed_by:
                    builder.mirrors.setdefault(service, []).append(place)
                elif not domains.allowed(terms.network or (), *domains.split(place)):
                    lock = f"launch.sandbox.network.allow (locked by {terms.mirrors_closed_by})"
                    builder.notices.append(f"{place}, your mirror of {service}, stays closed: it is beyond {lock}")

    def variables(self, world: World, confinement: Confinement) -> Mapping[str, str]:
        """Java reads no proxy variable, so Maven and Gradle get it in their options."""
        if (network := confinement.reach.network) is None:
            return {}
        port, moved = domains.listening_ports(network)[0], Caches().variables(world, confinement)
        options = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
        options.append("-Daether.connector.http.useSystemProperties=true")  # Maven 3.9 ignores them otherwise
        return {
            name: " ".join(
                filter(None, [moved.get(name) or without_secret_options(world.variable(name) or ""), *options])
            )
            for name in ("MAVEN_OPTS", "GRADLE_OPTS")
        }

    def replaced_variables(self, confinement: Confinement) -> Mapping[str, str]:
        """Loopback stays the seat's own, unless the list opens every port of the real one."""
        network = confinement.reach.network
        if network is None:
            return {}
        listed = {host for host, only_port in map(domains.split, network) if only_port is None}
        direct = ",".join(host for host in domains.LOOPBACK if host not in listed)
        return {
            **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{domains.listening_ports(network)[0]}"),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
            "NODE_USE_ENV_PROXY": "1",
        }

    def for_the_model(self, confinement: Confinement) -> list[str]:
        network = confinement.reach.network
        return [] if network is None else [f"The network is limited to: {', '.join(network) or 'no host at all'}."]

    def summary(self, confinement: Confinement) -> str:
        network = confinement.reach.network
        return f"network {'open' if network is None else ', '.join(network) or 'closed'}"
