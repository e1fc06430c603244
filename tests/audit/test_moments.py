import time
from datetime import datetime

import pytest

from policies.errors import UsageError
from supervisor.audit.moments import parse_moment

NOW = datetime.fromisoformat("2026-03-10T12:00-04:00")  # a Tuesday, two days after the clocks went forward


@pytest.fixture(autouse=True)
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("now", "2026-03-10T12:00-04"),
        ("90m", "2026-03-10T10:30-04"),
        ("-1H30M", "2026-03-10T10:30-04"),
        ("1.5 hours", "2026-03-10T10:30-04"),
        (" 1  day ago", "2026-03-09T12:00-04"),
        ("Today", "2026-03-10T00:00-04"),
        ("yesterday 14:30", "2026-03-09T14:30-04"),
        ("sat", "2026-03-07T00:00-05"),
        ("tuesday", "2026-03-10T00:00-04"),
        ("9am", "2026-03-10T09:00-04"),
        ("12:15 AM", "2026-03-10T00:15-04"),
        ("2026-03-01", "2026-03-01T00:00-05"),
        ("2026-03-01 14:30:05", "2026-03-01T14:30:05-05"),
        ("2026-03-01t14:30", "2026-03-01T14:30-05"),
        ("2026-03-01 14:30 UTC", "2026-03-01T14:30Z"),
        ("2026-03-01T14:30:00.000001Z", "2026-03-01T14:30:00.000001Z"),
    ],
)
def test_times_as_typed(text, meant):
    assert parse_moment(text, NOW) == datetime.fromisoformat(meant)


def test_only_a_day_alone_has_an_end():
    assert parse_moment("yesterday", NOW, day_end=True) == parse_moment("today", NOW)
    assert parse_moment("yesterday 9:00", NOW, day_end=True) == parse_moment("yesterday 9:00", NOW)


@pytest.mark.parametrize(
    "text", ["", "5", "soon", "2 moons", "25:00", "13pm", "03/01/2026", "2026-02-30", "9" * 30 + "d"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(UsageError, match="cannot read the time"):
        parse_moment(text, NOW)
