"""What the server does by itself: it reads its own machine's audit log, and forgets what is past the retention."""

import contextlib
import itertools
import os
import sqlite3
import threading
import time
from datetime import UTC, datetime

from policies.errors import Failure, cause_of
from policies.membership import read_membership
from supervisor.base.terminal import say
from supervisor.base.version import VERSION
from supervisor.sync.protocol import CheckIn
from supervisor.sync.reports import load_progress, send_records
from supervisor.webapp import tallies
from supervisor.webapp.dependencies import Site
from supervisor.webapp.intake import take_report

_ROUND_SECONDS, _ROUNDS_TO_A_SWEEP = 5, 720
_SEATS_AT_ONCE = 200
_reading = threading.Lock()


def keep_house(site: Site) -> None:
    """It never returns, so it has a thread of its own."""
    for number in itertools.count():
        try:
            site.accounts.store_last_uses()
            if not number % _ROUNDS_TO_A_SWEEP:
                forget_old(site)
                while read_own_log(site):
                    time.sleep(0.01)  # so that a page which waits for the lock gets it
        except (sqlite3.Error, OSError, Failure) as error:
            say(f"warning: housekeeping failed, and will try again: {cause_of(error)}")
        time.sleep(_ROUND_SECONDS)


def read_own_log(site: Site, batches: int = 1) -> bool:
    """Take in what is new, up to that many batches. Returns whether there may be more."""
    with contextlib.suppress(Failure):
        membership = read_membership(site.world.unrecorded())
        if membership and membership.server == site.origin and membership.reports_since:
            return False  # it reports them itself, under its owner's name
    own = CheckIn(id="0" * 8, name=os.uname().nodename, version=VERSION, revision=0, policy="")
    with _reading:
        stored = site.database.run("SELECT value FROM settings WHERE name = 'own log'")
        steps = send_records(
            site.world,
            datetime.fromtimestamp(site.oldest_kept, UTC),
            load_progress(stored[0][0] if stored else ""),
            send=lambda batch: take_report(site.database, None, own, batch, site.oldest_kept),
            keep=lambda progress: site.database.run("REPLACE INTO settings VALUES ('own log', ?)", progress),
        )
        return len(list(itertools.islice(steps, batches))) == batches


def forget_old(site: Site) -> None:
    """It goes in small steps, since reports and saves wait for each."""
    run, oldest = site.database.run, site.oldest_kept
    while numbers := [key for (key,) in run("SELECT id FROM seats WHERE started < ? LIMIT ?", oldest, _SEATS_AT_ONCE)]:
        run(f"DELETE FROM seats WHERE id IN ({', '.join('?' * len(numbers))})", *numbers)
        time.sleep(0.01)
    for owner in (tallies.EVERYBODY, *(user.id for user in site.accounts.users())):
        tallies.forget_before(site.database, owner, oldest - tallies.DAY)
    run("DELETE FROM machines WHERE seen < ?", oldest)
