"""The ways out, tried on this machine's real sandbox. On a Mac that is Seatbelt."""

import sys
from contextlib import ExitStack

from tests.rig.canaries import EVERYWHERE, ON_MACOS
from tests.sandbox.probes import script, set_rules, succeeding


def test_each_canary_gets_out_with_no_sandbox_and_none_from_a_seat(machine):
    with ExitStack() as stack:
        canaries = [*EVERYWHERE, *(ON_MACOS if sys.platform == "darwin" else ())]
        probes = {each.__name__: each(machine, stack) for each in canaries} | {"work": "touch inside"}

        with_open_network = succeeding(machine, probes)
        machine.ended()
        set_rules(machine, network={"allow": []})
        with_closed_network = succeeding(machine, probes)
        machine.ended()
        bare = set(machine.run("sh", "-c", script(probes)).stdout.split())

    assert (with_open_network, with_closed_network) == ({"work", "unlisted_port"}, {"work"})
    assert bare == set(probes)
