"""Which function does each step's work, and which earlier values it gets. `policies.steps` says when it runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from supervisor.planner.launch import Launch
from supervisor.planner.results import Result, degraded
from supervisor.planner.steps import caches, composition, context, conversations, guards, home, mcp, policy, sandbox
from supervisor.planner.steps.assembly import Decisions
from supervisor.planner.supervision import Inputs, Output, Supervisor

if TYPE_CHECKING:
    from supervisor.base.plans import Plan


def add_steps(
    steps: Supervisor, launch: Launch, finish: "Callable[[Decisions], Result[Plan | None]]"
) -> "tuple[Output[Plan | None], Callable[[Inputs], Decisions]]":
    """Returns the plan's output, and the way to what was decided, which a refusal's record needs too."""
    form, is_role, repo_scope = launch.invocation["form"], launch.is_role, launch.repo_scope

    depth = steps.add("launch-depth", lambda _: guards.launch_depth(launch), 0, when=is_role)
    steps.add("state-directory", lambda _: guards.state_directory(launch, steps.timeout), None)
    steps.add("projection-guard", lambda got: guards.projection_guard(launch, got[depth]), None, when=is_role)
    steps.add("person", lambda _: context.person(launch), None, when=is_role)
    telemetry = steps.add(
        "telemetry", lambda _: home.telemetry(launch), home.no_telemetry(launch), when=is_role and not launch.spec_out
    )
    rules = steps.add("policy", lambda _: policy.policy(launch), policy.NO_POLICY)

    choice = steps.add("sandbox", lambda got: sandbox.sandbox(launch, got[rules]), sandbox.SandboxChoice())
    steps.add("sandbox-hardening", lambda got: sandbox.sandbox_hardening(got[choice]), None)
    steps.add(
        "conversations",
        lambda got: conversations.conversations(launch, got[choice].confinement),
        None,
        when=bool(launch.adapter),
    )

    steps.add("host-converge", lambda got: context.host_converge(launch, got[depth]), None, when=form != "refresh")
    base = steps.add(
        "operating-base",
        lambda _: context.operating_base(launch),
        context.OperatingBase(),
        when=is_role and not repo_scope,
    )
    governed = steps.add(
        "workspace-context", lambda got: context.workspace_context(launch, got[rules]), "", when=form != "converge"
    )

    def additions(got: Inputs) -> tuple[str, ...]:
        return context.additions(launch, got[governed], got[choice].confinement)

    def compose(got: Inputs) -> Result[composition.Composed]:
        if is_role:
            return composition.of_role(launch, got[rules], got[base], additions(got))
        return composition.of_request(launch, additions(got))

    nothing = composition.Composed()
    composed = steps.add("role-composition", compose, nothing, when=form != "converge" and not repo_scope)
    projected = steps.add("role-composition-repo-scope", compose, nothing, when=repo_scope)

    session = steps.add(
        "runtime-home",
        lambda got: home.runtime_home(
            launch, got[choice].confinement, got[composed].bundle, got[base], additions(got), degraded(got.outcomes)
        ),
        home.SessionHome(),
        when=is_role and not repo_scope,
    )
    scope = steps.add(
        "mcp-scope",
        lambda got: mcp.mcp_scope(launch, got[rules], got[choice], got[session], degraded(got.outcomes)),
        mcp.McpScope(),
        when=is_role,
    )
    cached = steps.add(
        "caches",
        lambda got: caches.caches(launch, got[choice].confinement, got[composed].bundle, got[session]),
        caches.Caches(),
    )
    reach = steps.add(
        "seat-reach",
        lambda got: sandbox.seat_reach(launch, got[choice], got[session], got[cached], got[scope]),
        sandbox.SeatReach(),
    )

    def decisions(got: Inputs) -> Decisions:
        gaps = sandbox.gaps_left(got[choice], got[reach])
        return Decisions(
            launch=launch,
            outcomes=sandbox.naming_only(gaps, got.outcomes),
            depth=got[depth],
            policy=got[rules],
            confinement=got[reach].confinement or got[choice].confinement,
            gaps=gaps,
            composed=got[projected if repo_scope else composed],
            home=got[session],
            telemetry=got[telemetry],
            scope=got[scope],
            reach=got[reach],
        )

    return steps.add("plan", lambda got: finish(decisions(got)), None), decisions
