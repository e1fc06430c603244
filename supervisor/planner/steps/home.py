"""The steps that give a seat its session home and its metrics."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness_adapters.protocol import File, HomeEntry, Seat, Setup, Skills, Store
from policies.errors import BadInput
from policies.roles.composition import Bundle
from supervisor.home.skills import skill_links
from supervisor.home.staging import home_for, stage
from supervisor.planner.launch import Launch
from supervisor.planner.private_files import PrivateFiles
from supervisor.planner.results import Result
from supervisor.planner.steps.composition import existing_prepared_home
from supervisor.planner.steps.context import OperatingBase, joined, status_section
from supervisor.planner.steps.conversations import store_directory
from supervisor.roles.projection_records import projected_bundle
from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.variables import stays_out

# Any other limit counts only where it is set, so that adding one renames no stored home.
_IN_EVERY_HOMES_NAME = ("read_only", "hide", "network")


class SessionHome(NamedTuple):
    path: Path | None = None
    setup: Setup = Setup()
    skills: Skills = Skills()
    files: tuple[Path, ...] = ()


def seat_of(launch: Launch, confinement: Confinement | None, home: SessionHome, store: Store) -> Seat:
    """The launch as an adapter sees it."""
    staged = bool(home.path) and launch.stages_home
    seat = Seat(launch.world, launch.role_slug, launch.arguments, store, home.path, staged, home.skills)
    seat = seat._replace(dry_run=launch.dry_run, is_nested=bool(launch.nested_in))
    if not confinement:
        return seat
    seat = seat._replace(
        lacks_mounts=not confinement.backend.mounts, replaces_own_sandbox=confinement.replaces_own_sandbox
    )
    store_place = store_directory(launch, confinement, launch.adapter) if launch.adapter else None
    is_secret = partial(stays_out, confinement.terms)
    return seat._replace(
        conversations=store_place, is_secret=is_secret, is_role=launch.is_role, reach=confinement.reach
    )


def seat_name(launch: Launch, bundle: Bundle | None) -> str:
    name = bundle.identity.seat_name(launch.harness.name) if bundle else launch.role_slug
    session = launch.world.variable("AOS_NATIVE_SESSION") or ""
    return f"{name} {session}" if len(session) == 4 and session.isascii() and session.isalnum() else name


def own_directory(launch: Launch, confinement: Confinement | None, *distinctions: object) -> Path:
    """A directory under `homes`. A seat can plant files there, so seats share one only if their reach is the same."""
    reach = grants = None
    if confinement:
        terms = confinement.terms
        always = [getattr(terms, term) for term in _IN_EVERY_HOMES_NAME]
        further = sorted(item for item in terms.limits.items() if item[0] not in _IN_EVERY_HOMES_NAME)
        reach, grants = (confinement.backend.name, *always, *further), sorted(terms.allow)
    within = launch.nested_in and launch.nested_in["home"]
    harness = launch.adapter.name if launch.adapter else "command"
    home = home_for(launch.world, launch.role_slug, harness, launch.workspace, reach, grants, within, *distinctions)
    return Path(within, f".nested-{home.name}") if within else home


def staged_home(launch: Launch, confinement: Confinement | None, bundle: Bundle | None) -> Path:
    """A failed composition gets a home of its own: it sees no earlier role, and running seats keep theirs."""
    return own_directory(launch, confinement, bundle is None, launch.spec_out)


def runtime_home(
    launch: Launch,
    confinement: Confinement | None,
    bundle: Bundle | None,
    base: OperatingBase,
    additions: tuple[str, ...],
    degraded: Mapping[str, str],
) -> Result[SessionHome]:
    if launch.prepared_home:
        path = existing_prepared_home(launch)
        if not bundle and projected_bundle(launch.world, path):
            raise BadInput(f"{path} holds an earlier projection, so it is not used; fix role-composition first")
        variables = {"HOME": str(path), "USERPROFILE": str(path), "XDG_CONFIG_HOME": str(path / ".config")}
        setup, skills = Setup(env=variables), Skills()
    else:  # HOME stays real: git, shells and the macOS keychain all go by it
        path, roster = staged_home(launch, confinement, bundle), None
        with contextlib.suppress(BadInput):  # `role-composition` has reported it
            roster = launch.roster
        setup, skills = skill_links(launch.world, launch.harness, path, bundle, roster)

    files = PrivateFiles(launch)
    seat = seat_of(launch, confinement, SessionHome(path, skills=skills), files)
    setup = Setup(env={"AGENT_COMPOSE_SESSION_HOME": str(path)}) + setup + launch.harness.home_setup(seat)
    if bundle:
        setup = launch.harness.interface_setup(seat, seat_name(launch, bundle), bundle) + setup
    if launch.stages_home:
        role = bundle.instructions if bundle else base.text
        text = joined(role, setup.instructions, *additions, status_section(degraded))
        place(launch, path, "runtime-home", (*setup.entries, File(launch.harness.layout.home.instructions, text)))
    return Result(SessionHome(path, setup, skills, files.paths))


def place(launch: Launch, home: Path, step: str, entries: Sequence[HomeEntry]) -> None:
    if not launch.dry_run:
        stage(launch.world, home, launch.workspace, step, entries)


def no_telemetry(launch: Launch) -> Setup:
    """What keeps the harness from exporting. It stands if the `telemetry` step fails."""
    wanted = launch.is_role and not launch.spec_out
    return (wanted and launch.harness.telemetry(None, {})) or Setup()


def telemetry(launch: Launch) -> Result[Setup]:
    silent = launch.harness.telemetry(None, {})
    if silent is None:
        return Result(Setup(), skipped=True)
    config = launch.host.telemetry if launch.host else None
    is_off = (launch.world.variable("AGENT_COMPOSE_TELEMETRY") or "").lower() == "off"
    if is_off or not (config and config.otlp_metrics_endpoint):
        return Result(silent)
    attributes = {"seat": launch.invocation["role"]}
    if session := launch.world.variable("AOS_NATIVE_SESSION"):
        attributes["shadow"] = session
    return Result(launch.harness.telemetry(config, attributes) or silent)
