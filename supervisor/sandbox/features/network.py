"""The hosts that a seat may reach: `launch.sandbox.network`. The keeper's proxy enforces the list."""

from collections.abc import Mapping

from policies.config.launch_policy import LaunchPolicy
from policies.sandbox import domains
from policies.sandbox.grants import NETWORK_PREFIX
from policies.sandbox.reach import ReachRules
from policies.sandbox.terms import Terms, listed_hosts
from supervisor.sandbox.features.feature import Confinement, Feature

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")


class Network(Feature):
    def merge(self, terms: Terms, policy: LaunchPolicy, role: ReachRules, parent: Terms | None) -> Terms:
        granted = tuple(grant.removeprefix(NETWORK_PREFIX) for grant in terms.allow if grant.startswith(NETWORK_PREFIX))
        network = domains.common(listed_hosts(policy.rules.sandbox), listed_hosts(role))
        network = None if network is None else network + granted
        return terms._replace(
            network=domains.common(network, parent.network if parent else None),
            network_ceilings=tuple((*entries, *granted) for entries in policy.network_ceilings),
        )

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
