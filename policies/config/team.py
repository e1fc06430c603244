"""The `team` section, which only the org's document has: what the org hands out, and what machines owe it."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from policies.config.layers import Document
from policies.config.schema import Section, Texts
from policies.config.usage_limits import not_yes_or_no
from policies.formats.documents import OpenModel, refuse_near_misses, validate
from policies.mcp.inventory import SCOPE, SERVERS, Entry

_GIT_URL = re.compile(r"(https?|ssh|git|file)://[^\s-]\S*|/[^\0\n]+|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)\S+")


def _git_url(text: str) -> str:
    if not (text.isprintable() and _GIT_URL.fullmatch(text)):
        raise ValueError("should be a git address, such as https://example.com/roles.git or git@example.com:roles.git")
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", text):
        raise ValueError("should hold no login, since every member can read it")
    return text


def _commit(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", text):
        raise ValueError("should be a whole commit id, as `git rev-parse HEAD` prints it")
    return text.lower()


def _inner_path(text: str) -> str:
    if text.startswith("/") or ".." in PurePosixPath(text).parts or not text.isprintable():
        raise ValueError("should be a directory inside the repository")
    return text


class TeamPackage(Section):
    """A person package or a skill provider, at one commit."""

    url: Annotated[str, AfterValidator(_git_url)]
    commit: Annotated[str, AfterValidator(_commit)]
    path: Annotated[str, AfterValidator(_inner_path)] = ""


class TeamServerScope(Section):
    roles: Texts = ()
    allow: Texts = ()


class TeamServer(Section):
    """The usual keys of a server in the inventory's format. The others work too."""

    command: str | Texts | None = None
    url: str | None = None
    args: Texts = ()
    env: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    scope: TeamServerScope = Field(default_factory=TeamServerScope.model_construct, alias=SCOPE)


class Team(Section):
    """What the org hands out, and what machines owe it. It has an effect only in the org's document on a server."""

    max_age_hours: Annotated[float | None, BeforeValidator(not_yes_or_no)] = Field(default=None, gt=0, le=1_000_000)
    report: StrictBool = False
    packages: tuple[TeamPackage, ...] = ()
    mcp_servers: dict[str, TeamServer] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _duties_are_spelled_right(self) -> Self:
        refuse_near_misses(self.model_extra or (), ["maxAgeHours", "report"])
        return self


class _WithTeam(OpenModel):
    team: Team


class _Entries(OpenModel):
    servers: dict[Annotated[str, Field(min_length=1)], Entry] = Field(default_factory=dict, alias=SERVERS)


class _WithEntries(OpenModel):
    team: _Entries


def team_in(values: Document, source: Path | str = "org") -> Team:
    """The section of a layer's values. Other tools may keep a `team` that is no object, and that is none of ours."""
    if not isinstance(values.get("team"), dict):
        return Team.model_construct()
    team_entries(values, source)
    return validate(_WithTeam, values, source).team


def team_entries(values: Document, source: Path | str = "org") -> dict[str, Entry]:
    """The section's servers, as the inventory would read them."""
    return validate(_WithEntries, values, source).team.servers if isinstance(values.get("team"), dict) else {}
