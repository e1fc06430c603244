"""What a seat may touch, as people write it: `launch.sandbox`, and a role's `reach`."""

from typing import Literal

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
