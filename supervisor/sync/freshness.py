"""Keeping a joined machine's policy current, and its server told."""

import contextlib
from datetime import datetime
from pathlib import Path

from policies.errors import Failure, cause_of
from policies.membership import Membership, pull_stamp, read_membership, team_folder
from policies.world import World
from supervisor.base.team_upkeep import pull_interval, pulled_within
from supervisor.storage.atomic import replace_entry
from supervisor.sync.client import Client
from supervisor.sync.enrolment import check_in_of, lacks_packages
from supervisor.sync.exchange import Exchange
from supervisor.sync.login import VARIABLE, find_login, saved_token
from supervisor.sync.protocol import policy_digest
from supervisor.sync.reports import load_progress, progress_path, send_records


def trouble_path(world: World) -> Path:
    """The file that says why the last upkeep failed. Nobody sees its output."""
    return team_folder(world) / "trouble"


def keep_up(world: World) -> None:
    try:
        problems = _pull_and_report(world)
    except (Failure, OSError) as error:
        problems = [cause_of(error)]
    if problems:
        replace_entry(trouble_path(world), problems[0].encode(errors="replace"), 0o600)
    else:
        trouble_path(world).unlink(missing_ok=True)


def check_in(world: World, client: Client) -> None:
    """Tell the server which policy is here now. An older server has no use for that, and a pull is good without it."""
    with contextlib.suppress(Failure):
        if membership := read_membership(world):
            client.report(check_in_of(world, membership), [])


def check_out(world: World, left: Membership) -> None:
    """Tell the server that this machine has left, if it answers. Its row would otherwise only seem to be behind."""
    with contextlib.suppress(Failure):
        if saved_token(world, left.server) or world.variable(VARIABLE):  # or the user would be asked for one
            client = Client(find_login(world, left.server, ask=False))
            with client.http:
                last = {"policy": "", "trouble": "It has left the team", "roles": []}
                client.report(check_in_of(world, left).model_copy(update=last), [])


def _pull_and_report(world: World) -> list[str]:
    if not (membership := read_membership(world)):
        return []
    client, problems = Client(find_login(world, membership.server, ask=False)), []
    with client.http:
        if _is_due(world, membership) or _is_behind(world, client, membership):
            try:
                outcomes = Exchange(world, client, push=False, prefer=None, dry_run=False).outcomes()
                problems = [outcome.problem for outcome in outcomes if outcome.problem]
            except Failure as error:  # a policy that this release cannot read must not hold back the reports
                problems = [cause_of(error)]
            check_in(world, client)
        if (membership := read_membership(world)) and membership.reports_since:
            _report(world, client, membership, datetime.fromisoformat(membership.reports_since))
    return problems


def _is_due(world: World, membership: Membership) -> bool:
    interval = pull_interval(membership.max_age_hours and membership.max_age_hours * 3600)
    return not pulled_within(pull_stamp(world), interval) or lacks_packages(world, membership)


def _is_behind(world: World, client: Client, membership: Membership) -> bool:
    return client.report(check_in_of(world, membership), []).policy != policy_digest(membership.document)


def _report(world: World, client: Client, membership: Membership, since: datetime) -> None:
    place, machine = progress_path(team_folder(world), membership.machine), check_in_of(world, membership)
    batches = send_records(
        world,
        since,
        load_progress(world.read(place) or b""),
        send=lambda batch: client.report(machine, batch),
        keep=lambda progress: replace_entry(place, progress.encode(), 0o600),
    )
    for _ in batches:
        pass
