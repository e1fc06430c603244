"""The host config, `~/.agent-compose/agent-compose.yaml`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from policies.documents import Model, parse_yaml, read_mapping, validate
from policies.world import World


class Telemetry(Model):
    otlp_metrics_endpoint: str | None = Field(default=None, pattern=r"^https?://[^\s/]+\S*$")
    protocol: Literal["http/protobuf", "http/json", "grpc"] = "http/protobuf"


class Appendix(Model):
    text: str | None = None
    path: str | None = None
    roles: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _text_or_path(self) -> Self:
        if (self.text is None) == (self.path is None):
            raise ValueError("needs either text or path")
        return self


class HostConfig(Model):
    operating_context: tuple[str, ...] = ()
    sources: tuple[str, ...] | None = None
    roots: tuple[str, ...] | None = None
    source_delivery: Literal["inline", "import"] | None = None
    scopes: str | tuple[str, ...] | None = None
    appendix: tuple[Appendix, ...] = ()
    load_points: dict[str, str | bool | None] | None = None
    skill_load_points: dict[str, str | bool | None] | None = None
    person_policy: Literal["external-only"] | None = None
    person_source: str | None = None
    personality_libraries: tuple[str, ...] = ()
    roster_sources: tuple[str, ...] = ()
    skill_requests: tuple[str, ...] = ()
    skill_catalog_manifest: str | None = None
    telemetry: Telemetry = Field(default_factory=Telemetry)

    @model_validator(mode="after")
    def _policy_has_source(self) -> Self:
        if self.person_policy and not self.person_source:
            raise ValueError("person_policy needs person_source")
        return self


def host_config_path(world: World) -> Path:
    return world.state / "agent-compose.yaml"


def load_host_config(world: World, path: Path | None = None) -> HostConfig | None:
    path = path or host_config_path(world)
    data = read_mapping(world, path, parse_yaml)
    if data is None:
        return None
    # A key with nothing after it is how YAML looks once its entries are commented out.
    return validate(HostConfig, {key: value for key, value in data.items() if value is not None}, path)
