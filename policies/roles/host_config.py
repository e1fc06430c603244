"""The host config, `~/.agent-compose/agent-compose.yaml`."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from policies.formats.documents import Many, Model, parse_own_yaml, read_mapping, validate
from policies.world import World, expand


def repository_identity(text: str) -> str:
    """Check an `owner/repo`, which is also a path beneath the projects root."""
    parts = text.removesuffix("/").split("/")
    if len(parts) != 2 or not all(re.fullmatch(r"[^\\:~]+", p) and p.strip(".") and p.isprintable() for p in parts):
        raise ValueError(f"{text!r} is not of the form owner/repo")
    return "/".join(parts)


def _path_text(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError(f"{text!r} is not a path")
    return text


def _load_point(value: object) -> object:
    if not isinstance(value, bool | str | None):
        raise ValueError("should be a path, true, false or null")
    return _path_text(value) if isinstance(value, str) and value else bool(value)


LoadPoint = Annotated[bool | str, BeforeValidator(_load_point)]
PathText = Annotated[str, AfterValidator(_path_text)]
Paths = Many[PathText]
Names = Many[str]
Identities = Many[Annotated[str, AfterValidator(repository_identity)]]


class Telemetry(Model):
    otlp_metrics_endpoint: str | None = Field(default=None, pattern=r"^https?://[^\s/]+\S*$")
    protocol: Literal["http/protobuf", "http/json", "grpc"] = "http/protobuf"


class Appendix(Model):
    text: str | None = None
    path: PathText | None = None
    roles: Names = ()

    @model_validator(mode="after")
    def _text_or_path(self) -> Self:
        if (self.text is None) == (self.path is None):
            raise ValueError("needs either text or path")
        return self


class HostConfig(Model):
    operating_context: Identities = ()
    sources: Paths | None = None
    roots: Paths | None = None
    source_delivery: Literal["inline", "import"] = "inline"
    scopes: Names | None = None
    appendix: tuple[Appendix, ...] = ()
    load_points: dict[str, LoadPoint] | None = None
    skill_load_points: dict[str, LoadPoint] | None = None
    person_policy: Literal["external-only"] | None = None
    person_source: PathText | None = None
    personality_libraries: Paths = ()
    roster_sources: Paths = ()
    skill_requests: Names = ()
    skill_catalog_manifest: PathText | None = None
    telemetry: Telemetry = Field(default_factory=Telemetry)

    @model_validator(mode="after")
    def _policy_has_source(self) -> Self:
        if self.person_policy and not self.person_source:
            raise ValueError("person_policy needs person_source")
        return self


def host_config_path(world: World) -> Path:
    return world.state / "agent-compose.yaml"


def host_path(world: World, text: str) -> Path:
    """A path in the host config: absolute, `~/...`, or relative to the config."""
    return expand(world, text, world.state)


def load_host_config(world: World, path: Path | None = None) -> HostConfig | None:
    path = path or host_config_path(world)
    data = read_mapping(world, path, parse_own_yaml)
    if data is None:
        return None
    # A key with nothing after it is how YAML looks once its entries are commented out.
    return validate(HostConfig, {key: value for key, value in data.items() if value is not None}, path)
