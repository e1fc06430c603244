"""Every section of a config file. Unknown keys are kept, except in `launch`, where a typo would loosen a rule."""

from collections import Counter
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, field_validator, model_validator, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from policies.config.launch_policy import LaunchRules
from policies.config.layers import IndexScope, Kind
from policies.formats.documents import Model, refuse_near_misses


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("should not be empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank), Field(json_schema_extra={"minLength": 1})]
Texts = tuple[str, ...]


# Defaults are made with `model_construct`, as validating one would build its schema a second time.
class Section(Model):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel)

    locked: StrictBool = False


class Named(Section):
    slug: str | None = None
    id: str | None = None
    name: str | None = None


class ListedRepository(Section):
    provider: str = "github"
    full_name: Text


class Vision(Section):
    """What the project is for."""

    statement: str | None = None
    goals: Texts = ()
    non_goals: Texts = ()
    principles: Texts = ()


class Command(Section):
    run: Text
    description: str | None = None
    background: StrictBool = False


class Commands(Section):
    """The exact commands that an agent should run."""

    dev: tuple[Command, ...] = ()
    build: tuple[Command, ...] = ()
    test: tuple[Command, ...] = ()
    lint: tuple[Command, ...] = ()
    typecheck: tuple[Command, ...] = ()
    migrate: tuple[Command, ...] = ()
    release: tuple[Command, ...] = ()
    gate: tuple[Command, ...] = ()
    custom: dict[str, tuple[Command, ...]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _gate_is_spelled_right(self) -> Self:
        """Otherwise work would land that never passed it."""
        refuse_near_misses(self.model_extra or (), ["gate"])
        return self


class Seed(Section):
    """Globs of untracked files to copy into a new worktree."""

    include: Texts = ()
    exclude: Texts = ()


class Worktrees(Section):
    """How a new worktree is named and prepared."""

    name_pattern: str | None = None
    seed: Seed = Field(default_factory=Seed.model_construct)
    link: Texts = ()
    setup: tuple[Command, ...] = ()
    cleanup: Literal["auto", "manual"] | None = None


class Item(Section):
    """One rule or convention. An enforced item is a hard rule, and is locked."""

    id: Text
    kind: Kind
    text: str | None = None
    doc: str | None = None
    enforced: StrictBool = False
    scope: str | None = None
    origin: Literal["manual", "scan", "research"]
    source: str | None = None
    confidence: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or "").strip() and not self.doc:
            raise ValueError("needs text or doc")
        return self


class Voice(Section):
    tone: str | None = None
    audience: str | None = None
    reading_level: str | int | None = None
    person: str | None = None
    formality: str | None = None
    banned: Texts = ()
    glossary: dict[str, str] = Field(default_factory=dict)


class Language(Section):
    """A programming or natural language. Items of all scopes join by id."""

    items: tuple[Item, ...] = ()
    voice: Voice = Field(default_factory=Voice.model_construct)

    @field_validator("items")
    @classmethod
    def _ids_differ(cls, items: tuple[Item, ...]) -> tuple[Item, ...]:
        for name, count in Counter(item.id for item in items).items():
            if count > 1:
                raise ValueError(f"the id {name!r} is used {count} times")
        return items


class CommitAttribution(Section):
    co_authors: Texts = ()
    trailers: dict[str, str] = Field(default_factory=dict)
    signoff: StrictBool | None = None


class Commit(Section):
    convention: str | None = None
    attribution: CommitAttribution = Field(default_factory=CommitAttribution.model_construct)


class PullRequestAttribution(Section):
    footer: str | None = None
    assignees: Texts = ()


class PullRequest(Section):
    template: str | None = None
    base: str | None = None
    attribution: PullRequestAttribution = Field(default_factory=PullRequestAttribution.model_construct)


class Branch(Section):
    convention: str | None = None
    prefixes: dict[str, str] = Field(default_factory=dict)
    protected: Texts = ()


class Vcs(Section):
    """Conventions for commits, pull requests and branches."""

    commit: Commit = Field(default_factory=Commit.model_construct)
    pull_request: PullRequest = Field(default_factory=PullRequest.model_construct)
    branch: Branch = Field(default_factory=Branch.model_construct)


class GitHub(Section):
    repo: str | None = None


class Linear(Section):
    team: str | None = None
    project: str | None = None
    api_key_env: str | None = None


class Issues(Section):
    """The issue tracker."""

    provider: Literal["github", "linear"] | None = None
    github: GitHub = Field(default_factory=GitHub.model_construct)
    linear: Linear = Field(default_factory=Linear.model_construct)
    link_format: str | None = None


class Migrations(Section):
    dir: str | None = None
    naming: str | None = None


class Release(Section):
    script: str | None = None


class Database(Section):
    migrations: Migrations = Field(default_factory=Migrations.model_construct)
    release: Release = Field(default_factory=Release.model_construct)


class Locations(Section):
    """Paths or globs. A category that is set replaces its defaults."""

    conventions: Texts | None = None
    skills: Texts | None = None
    agents: Texts | None = None
    mcp: Texts | None = None
    commands: Texts | None = None
    tools: Texts | None = None


class Sources(Section):
    """Where `config build` looks."""

    scan: tuple[IndexScope, ...] = ("workspace", "user")
    workspace: Locations = Field(default_factory=Locations.model_construct)
    user: Locations = Field(default_factory=Locations.model_construct)


# An index can have thousands of entries, and these check several times faster than models.
@with_config(extra="allow")
class Indexed(TypedDict):
    name: str
    scope: str
    path: NotRequired[str | None]
    description: NotRequired[str | None]
    transport: NotRequired[str | None]
    tools: NotRequired[list[str] | None]
    schema: NotRequired[Any]


@with_config(extra="allow")
class SourceFile(TypedDict):
    path: str
    scope: str
    kind: str


class Consolidated(Section):
    """Generated by `config build`."""

    generated_at: str | None = None
    skills: tuple[Indexed, ...] = ()
    agents: tuple[Indexed, ...] = ()
    mcp_servers: tuple[Indexed, ...] = ()
    commands: tuple[Indexed, ...] = ()
    custom_tools: tuple[Indexed, ...] = ()
    conventions_by_language: dict[str, Texts] = Field(default_factory=dict)
    source_files: tuple[SourceFile, ...] = ()


class WorkspaceConfig(Model):
    """One of managed.json, user.json, workspace.json and repo.json."""

    model_config = Section.model_config

    schema_url: str | None = Field(default=None, alias="$schema")
    version: Literal[1] = 1
    locked: Texts = Field(default=(), description="Dotted paths that lower scopes cannot override.")
    org: Named = Field(default_factory=Named.model_construct)
    workspace: Named = Field(default_factory=Named.model_construct)
    org_slug: str | None = None
    org_id: str | None = None
    org_name: str | None = None
    workspace_slug: str | None = None
    workspace_id: str | None = None
    workspace_name: str | None = None
    linked_at: str | None = None
    repos: tuple[ListedRepository, ...] = ()
    vision: Vision = Field(default_factory=Vision.model_construct)
    commands: Commands = Field(default_factory=Commands.model_construct)
    worktrees: Worktrees = Field(default_factory=Worktrees.model_construct)
    package_managers: dict[str, str] = Field(default_factory=dict, description="`primary`, and one per ecosystem.")
    languages: dict[str, Language] = Field(default_factory=dict)
    vcs: Vcs = Field(default_factory=Vcs.model_construct)
    issues: Issues = Field(default_factory=Issues.model_construct)
    database: Database = Field(default_factory=Database.model_construct)
    sources: Sources = Field(default_factory=Sources.model_construct)
    consolidated: Consolidated | None = None
    launch: LaunchRules = Field(
        default_factory=LaunchRules.model_construct, description="What a seat may be and may reach."
    )
