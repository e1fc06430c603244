import os
import threading

from supervisor.handoff.turns import take_or_wait


def test_a_launch_waits_only_for_one_that_plans_the_same(tmp_path):
    same, other = f"{tmp_path}/plans/a", f"{tmp_path}/plans/b"
    first, _ = take_or_wait(same)

    unrelated, waited = take_or_wait(other)
    os.close(unrelated)
    threading.Timer(0.3, os.close, [first]).start()

    assert not waited
    assert take_or_wait(same) == (None, True)


def test_with_no_state_directory_a_launch_plans_and_makes_none(tmp_path):
    assert take_or_wait(f"{tmp_path}/state/plans/a") == (None, False)
    assert os.listdir(tmp_path) == []
