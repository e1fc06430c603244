"""What a keeper knows about its seat. All of it was recorded before the seat ran."""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

if TYPE_CHECKING:
    from policies.mcp.tool_scope import ToolScope
    from supervisor.base.invocation import Invocation
    from supervisor.base.plans import Plan, Spec


class GitAccess(TypedDict):
    """What the keeper does for a seat's git. It holds no secret."""

    settings: str
    """The file with the user's own settings, which no seat can read."""
    stand_ins: str
    """Their folder."""
    variables: dict[str, str]
    """These send the seat's git to the stand-ins."""
    fetch: list[str]
    """The addresses of the remotes."""
    push: list[str]
    protected: list[str]
    bases: list[str]
    """The branches that the config names as the base of pull requests. They take no forced push."""
    is_child: bool
    """A child forces no push, since it inherits its grants and could replace the work of others."""
    withheld: dict[str, str]
    """The addresses of other remotes of the repository, each with the reason."""
    signs_by_default: bool


class Parent(TypedDict):
    """The most that a child of this seat may have."""

    terms: dict[str, Any]
    """The fields of `policies.sandbox.terms.Terms`."""
    servers: "dict[str, ToolScope]"
    harness: str | None
    workspace: str
    repositories: list[str]
    """Those that its role is given."""
    home: str
    git: GitAccess | None
    inside: bool
    """The child runs inside this seat's sandbox, not beside it."""


class ServedServer(TypedDict):
    name: str
    definition: str
    """The 0600 file that holds `policies.mcp.definitions.as_text` of it."""
    tools: "ToolScope"
    sandboxes: str | None
    """The file that holds each server's `ServerSandbox`, by name. None if the launch has no sandbox."""
    starts_outside: bool
    """It does not start in the project, so the relative paths among its arguments are made absolute."""
    variables: dict[str, str]
    """Those that the harness would have given it. They hold no secret."""


class ServerSandbox(TypedDict):
    spec: "Spec"
    reach: dict[str, Any]
    switch: dict[str, str | None]
    assign: dict[str, str | None]
    joins_network: bool
    """It shares the limited network of its seat."""
    has_runtime_directory: bool
    avoided: list[str]
    """For a server with secrets or grants: the places that seats write, which none of its variables may lead to."""


class GatewayPlan(TypedDict):
    repository: str
    """What servers said is remembered for this repository, in all its worktrees."""
    servers: list[ServedServer]


class KeeperPlan(TypedDict):
    """What a keeper needs from the planner besides the plan's record and reach."""

    depth: int
    repository: str
    """The same for all its worktrees."""
    as_parent: Parent | None
    """None for a seat without a sandbox, which needs nothing done for it."""
    gateway: GatewayPlan | None
    """None unless the keeper serves at least one MCP server."""


class TokenAccess(TypedDict):
    """How a seat's stand-ins reach its proxy."""

    authority: str
    """The launch whose certificate authority it trusts: its own, or that of the seat inside which it runs."""
    port: int
    """0 for a seat with a limited network, which has a loopback of its own and so needs no password either."""
    password: str


class SeatState(TypedDict):
    invocation: "Invocation"
    args: list[str]
    env: dict[str, str]
    """The caller's environment, before anything was hidden."""
    cwd: str
    plan: "Plan"
    launch_id: str
    serves: NotRequired[str]
    """For an MCP server's keeper: the launch id of the server's seat."""
    file_events: NotRequired[tuple[int, int] | None]
    """For an MCP server's keeper: the inotify instance that it shares, and the socket on which its events arrive."""
    pid: int
    began_ns: int
    token: str
    """Proves that a request comes from this seat: under Landlock other seats can reach the socket."""
    locks: list[int]
    """Descriptors that keep placeholders in place."""
    cgroup: NotRequired[str]
    """The directory of the cgroup that was made for its usage limits."""
    token_access: NotRequired[TokenAccess]
