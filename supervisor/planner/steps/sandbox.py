"""The steps that decide a seat's reach: `sandbox`, `sandbox-hardening` and `seat-reach`."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters.protocol import Setup
from policies.config.launch_policy import LaunchPolicy
from policies.errors import BadInput, Failure
from policies.sandbox import domains
from policies.sandbox.reach import Reach, Rule
from policies.sandbox.terms import Terms, path_in, policy_asks
from supervisor.base.conversations import carry_all
from supervisor.planner.launch import Launch
from supervisor.planner.needs import Needs, needs_of
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.results import Outcome, Result
from supervisor.planner.steps import conversations, logins, nesting
from supervisor.planner.steps.caches import Caches
from supervisor.planner.steps.git_access import git_access
from supervisor.planner.steps.home import SessionHome, seat_of
from supervisor.planner.terms import terms_of
from supervisor.sandbox import backends, git_preparation, git_settings, resolution
from supervisor.sandbox.builder import is_too_wide, writable_rule
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.registry import FEATURES
from supervisor.sandbox.git_store.logins import stripped
from supervisor.sandbox.landlock.plan import gaps_inside_writable
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.width import question_about

if TYPE_CHECKING:
    from supervisor.base.plans import Carrier, Question, Spec
    from supervisor.planner.steps.mcp import McpScope


class SandboxChoice(NamedTuple):
    confinement: Confinement | None = None
    gaps: tuple[str, ...] = ()
    """The default protections that this launch goes without."""
    needs: Needs | None = None
    question: "Question | None" = None
    """For a workspace that is too wide."""
    backend: backends.Backend | None = None
    """It confines the seat's MCP servers, also where the seat itself has only its parent's sandbox."""


class SeatReach(NamedTuple):
    """The confinement with the seat's own places added, and what the hand-off needs to enter it."""

    confinement: Confinement | None = None
    spec: "Spec | None" = None
    setup: Setup = Setup()
    closed_variables: dict[str, str | None] = {}  # noqa: RUF012
    """Changes that keep no copy of the caller's value, since that may be the secret."""
    carriers: "tuple[Carrier, ...]" = ()
    question: "Question | None" = None
    own_sandbox: Setup = Setup()
    """What fits the harness's own sandbox to ours."""
    files: tuple[Path, ...] = ()


def sandbox(launch: Launch, policy: LaunchPolicy, known: backends.Backend | None = None) -> Result[SandboxChoice]:
    """`known` is the back end of a seat that runs already."""
    if not launch.is_role and not policy_asks(policy):
        return Result(SandboxChoice(), skipped=True)
    terms = terms_of(launch, policy)
    if launch.spec_out and terms.locked:
        raise BadInput("policy requires the sandbox, which a launch spec cannot carry; launch without --spec-out")
    if terms.mode == "off" or launch.spec_out:
        _require_full_sandbox(launch, None)
        return Result(SandboxChoice(), skipped=True)

    world = launch.world
    # Now, since `role-composition` is about to write there.
    if launch.prepared_home and is_too_wide(world, real := RealPaths(world), real.of(launch.prepared_home)):
        raise BadInput(
            f"AGENT_COMPOSE_RUNTIME_HOME is {launch.prepared_home}, and making that writable would open everything "
            "in it; name a directory of the seat's own, or unset it"
        )
    with backends.choosing(world, terms.mode, known) as chosen:
        needs = needs_of(launch, policy)
        terms = terms_of(launch, policy, needs.grants, needs.given_directories)
        reach = resolution.resolve(world, launch.workspace, terms, needs.contents(launch, terms))
        backend = chosen()
    _require_full_sandbox(launch, backend)
    if rules := backend.unenforceable(reach := _within_parents(launch, reach)):
        raise BadInput(f"{backend.name} cannot enforce {', '.join(rules)}; use bubblewrap, or drop the rule")
    nested = nesting.nesting_for(launch, policy, backend, terms, reach)
    if nested.is_replaced:
        terms = nested.terms
        reach = resolution.resolve(world, launch.workspace, terms, needs.contents(launch, terms))
        if rules := backend.unenforceable(reach := _within_parents(launch, reach)):
            raise nesting.refusal(launch, backend, rules)
    notices = (*needs.notices, *terms.notices, *reach.notices, *_logins_in_git_configs(launch, reach, backend))
    if launch.nested_in and not backend.stacks:
        gap = _parents_alone(terms, backend.name)
        return Result(SandboxChoice(gaps=(gap,), needs=needs, backend=backend), notices, skipped=True)
    notices = (*notices, *nested.notices, *grants_of_nothing(launch, terms))
    world.guard(reach)
    question = None if launch.nested_in else question_about(world, launch.workspace, terms, launch.repositories)
    if question and launch.dry_run and not os.path.exists(question["answer"]):
        notices = (*notices, f"a launch would ask first: {question['cause']}")
    confinement = Confinement(
        terms, reach, backend, is_nested=bool(launch.nested_in), replaces_own_sandbox=nested.is_replaced
    )
    git, warnings = git_access(launch, policy, confinement)
    confinement, notices = confinement._replace(git=git), (*notices, *warnings)
    gaps = (*nested.gaps, *backend.gaps(reach), *conversations.gaps(launch, confinement))
    return Result(SandboxChoice(less_unmountable(confinement), gaps, needs, question, backend), notices)


def _within_parents(launch: Launch, reach: Reach) -> Reach:
    parents = launch.parent["terms"]["network"] if launch.parent else None
    return reach._replace(network=domains.common(reach.network, parents))


def _require_full_sandbox(launch: Launch, backend: backends.Backend | None) -> None:
    if "asks_nothing" in launch.invocation and not (backend and backend.is_full):
        raise BadInput("this child's prompts are off, and it would now have no full sandbox; dispatch it again")


def _logins_in_git_configs(launch: Launch, reach: Reach, backend: backends.Backend) -> list[str]:
    """Only a mount can take one out, since git stops at a config that it cannot read."""
    covered = [
        path for path, rule in reach.rules.items() if rule.git_directory and "git-credentials" not in reach.grants
    ]
    return [
        f"warning: {path} holds a password or token, which the seat can read; move it to a git credential helper"
        for path in (() if backend.mounts else covered)
        if (text := git_settings.of_repository(launch.world, path)) != stripped(text)
    ]


def grants_of_nothing(launch: Launch, terms: Terms) -> Iterator[str]:
    """No refusal, since one config serves machines that have the path and machines that lack it."""
    world = launch.world
    for grant, giver in terms.allow.items():
        if (path := path_in(grant)) and world.kind(world.resolve(Path(path))) == "absent":
            yield f"warning: {path}, granted by {giver}, does not exist, so the grant opens nothing; create it first"


def less_unmountable(confinement: Confinement) -> Confinement:
    """Without overlays ignored directories stay read-only, and `why`, the model and the harness have to know it."""
    if confinement.backend.overlays and not confinement.is_nested:
        return confinement
    reach, dropped = confinement.reach, confinement.reach.throwaway_in_workspace()
    rules = {path: rule for path, rule in reach.rules.items() if path not in dropped}
    return confinement._replace(reach=reach._replace(rules=rules))


def gaps_left(choice: SandboxChoice, seat: SeatReach) -> tuple[str, ...]:
    """A seat with a copy of its login cannot write the harness's directory, which closes the gaps inside that."""
    if not (choice.gaps and choice.confinement and seat.confinement):
        return choice.gaps
    closed = {*gaps_inside_writable(choice.confinement.reach)} - {*gaps_inside_writable(seat.confinement.reach)}
    return tuple(gap for gap in choice.gaps if gap not in closed)


def naming_only(gaps: tuple[str, ...], outcomes: Mapping[str, Outcome]) -> Mapping[str, Outcome]:
    """`sandbox-hardening` may refuse, so it runs before the seat's home is made and all its gaps are settled."""
    outcome = outcomes.get("sandbox-hardening")
    if not (gaps and outcome and outcome.status == "warned"):
        return outcomes
    return {**outcomes, "sandbox-hardening": outcome._replace(reason="; ".join(gaps))}


def sandbox_hardening(choice: SandboxChoice) -> Result[None]:
    # Who chose Landlock knows its limits, so they are only audited.
    if choice.gaps and not (choice.confinement and choice.confinement.terms.mode == "landlock"):
        raise BadInput("; ".join(choice.gaps))
    return Result(None, skipped=not choice.confinement)


def _parents_alone(terms: Terms, backend: str) -> str:
    """The gap that is left when a nested seat has only its parent's sandbox."""
    cause = f"{backend} cannot run together with the parent seat's sandbox"
    if terms.limits:
        raise BadInput(f"{cause}, and this launch has rules that need it; launch it from outside the seat")
    return f"{cause}, so only that one applies"


def seat_reach(
    launch: Launch, choice: SandboxChoice, home: SessionHome, caches: Caches, scope: "McpScope"
) -> Result[SeatReach]:
    """Add to the reach the seat's own places, which exist only now."""
    world, confinement = launch.world, choice.confinement
    if not confinement or not choice.needs:
        return Result(SeatReach(), skipped=True)
    reach = confinement.reach
    if caches.uses_real_settings:
        contents = choice.needs.contents(launch, confinement.terms)
        contents = contents._replace(staged=False, footprint=contents.footprint._replace(private_settings=()))
        unstaged = resolution.resolve(world, launch.workspace, confinement.terms, contents)
        reach = reach._replace(rules=unstaged.rules, copies=unstaged.copies)
    private = caches.directory or (home.path if launch.stages_home else None)
    rules = [Rule(private, "write", "the seat's own home")] if private else []
    if caches.shared:
        rules.append(Rule(caches.shared, "write", "this repository's caches"))
    if launch.prepared_home and home.path:
        rules.append(writable_rule(world, home.path, "the prepared session home"))
    rules += [Rule(path, "read", "this seat's MCP servers") for path in scope.files if path.parent.name != "notes"]
    setup = home.setup + caches.setup
    stores = conversations.confined(launch, confinement, setup.links_to_store)
    copied = (*setup.logins, *stores.logins) if private else ()
    chosen = scope.selection
    servers = [each for each in chosen.servers if chosen.terms[each.name].is_direct] if chosen else None
    carriers = [logins.carrier_for(login, reach, private, servers, launch.is_role) for login in copied if private]
    notices = (*stores.notices, *_carried_in(launch, carriers))
    if private and (confinement.backend.mounts or not setup.links_to_store):
        places = ((login.mounted_at, str(private / login.path)) for login in copied if login.mounted_at)
        rules += [Rule(place, "write", "the harness's login", source=copy) for place, copy in places]
    reach = resolution.with_rules(world, reach, (*rules, *stores.rules))
    reach = logins.without_real_files(world, reach, copied, setup.replaced)
    if not launch.dry_run and not confinement.is_nested:
        reach = git_preparation.prepared(world, reach, confinement.backend)
    confinement = less_unmountable(confinement._replace(reach=reach, private=private, caches=caches.shared or private))
    reach = confinement.reach
    stand_in = nesting.bwrap_directory(launch, confinement)
    seat = seat_of(launch, confinement, home, PrivateFiles(launch))._replace(bwrap_directory=stand_in)
    own_sandbox = launch.adapter.fit_own_sandbox(seat) if launch.adapter else Setup()
    if launch.adapter and not launch.dry_run:
        _make_startup_files(launch, reach, launch.adapter.startup_files(seat))

    variables: dict[str, str | None] = {**stores.variables}
    closed: dict[str, str | None] = dict.fromkeys(reach.hidden_variables)
    for feature in FEATURES:
        variables |= feature.variables(world, confinement)
        closed |= feature.replaced_variables(confinement)
    if stand_in:
        variables["PATH"] = f"{stand_in}{os.pathsep}{variables.get('PATH') or world.variable('PATH') or os.defpath}"
    spec = None if launch.dry_run else confinement.backend.spec(reach, confinement.is_nested)
    setup = caches.setup + Setup(env=variables)
    value = SeatReach(confinement, spec, setup, closed, (*stores.carriers, *carriers), choice.question, own_sandbox)
    return Result(value._replace(files=(stand_in,) if stand_in else ()), notices)


def _carried_in(launch: Launch, carriers: "list[Carrier]") -> tuple[str, ...]:
    try:
        carry_all([] if launch.dry_run else carriers)
    except Failure as error:
        launch.world.distrust()
        return (f"warning: {error}",)
    return ()


def _make_startup_files(launch: Launch, reach: Reach, wanted: dict[Path, str]) -> None:
    """Write for the harness what it would write itself, where it will not be able to."""
    world = launch.world
    for path, text in wanted.items():
        if reach.rule_for(world.unrecorded().resolve(path)).access != "write":
            with contextlib.suppress(OSError):  # it is there, or the bare harness could not write it either
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x") as file:
                    file.write(text)
                world.forget(path.parent)
                world.distrust()  # what was read there before is no longer in the proof
            world.kind(path)
