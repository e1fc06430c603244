"""Reading seats' records in tests."""

import pytest

from supervisor.base.record_lookup import all_records
from tests.rig.machine import eventually


@pytest.fixture
def latest(machine):
    """Wait until the latest seat's record, or the one at `index`, has these values, and return it."""

    def wait(terminal=None, index=-1, **wanted):
        seen = [None]

        def fits():
            if terminal:
                terminal.drain()
            seen[0] = record = (all_records(str(machine.state)) or [None])[index]
            return record and all(record[name] == value for name, value in wanted.items()) and record

        try:
            return eventually(fits, 60)
        except AssertionError:
            logged = [path.read_text() for path in machine.state.glob("diagnostics/*")]
            raise AssertionError(f"{wanted} never held: {seen[0]}\n{logged}") from None

    return wait
