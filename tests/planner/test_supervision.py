"""The supervisor alone, on a clock that moves only when a test says so."""

import threading

import pytest
import trio

from policies.errors import BadInput, Failure
from policies.steps import Step
from supervisor.planner.results import Refusal, Result
from supervisor.planner.supervision import Supervisor

pytestmark = pytest.mark.trio
TIMEOUT = 30


def supervisor_of(*rows):
    """Each row is a name, a class and the names that it comes after. `policy` is always first."""
    table = [Step(name, step_class, ("planner",), tuple(after)) for name, step_class, *after in rows]
    return Supervisor([Step("policy", "refuse", ("planner",)), *table], TIMEOUT, lambda *_: None)


class Held:
    """A step's work that goes on until it is released."""

    def __init__(self, then=lambda: Result("late")):
        self.running, self.released, self.then = threading.Event(), threading.Event(), then

    def __call__(self, inputs):
        self.running.set()
        self.released.wait()
        return self.then()

    async def started(self):
        await trio.to_thread.run_sync(self.running.wait)


@pytest.fixture
def held():
    made = []
    yield lambda *args: made.append(Held(*args)) or made[-1]
    for each in made:
        each.released.set()


def fail(error):
    def work(inputs=None):
        raise error

    return work


async def run_while(supervisor, meanwhile):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(meanwhile)
        return await supervisor.run()


def statuses(got):
    return {name: outcome.status for name, outcome in got.outcomes.items() if name != "policy"}


async def test_independent_steps_overlap_and_a_dependent_one_gets_their_values(mock_clock):
    steps = supervisor_of(("a", "warn"), ("b", "warn"), ("sum", "warn", "a", "b"))
    both = threading.Barrier(2, timeout=60)
    a = steps.add("a", lambda _: Result(both.wait() + 1), 0)
    b = steps.add("b", lambda _: Result(both.wait() + 1), 0)
    total = steps.add("sum", lambda got: Result(got[a] + got[b]), 0)

    assert (await steps.run())[total] == 3


async def test_a_step_cannot_read_one_that_the_table_does_not_put_before_it(mock_clock):
    steps = supervisor_of(("a", "warn"), ("b", "warn"))
    a = steps.add("a", lambda _: Result(1), 0)
    steps.add("b", lambda got: Result(got[a]), 0)

    assert "does not put a before" in (await steps.run()).outcomes["b"].reason


@pytest.mark.parametrize(("step_class", "expected"), [("warn", ["warned", "ok"]), ("refuse", ["refused", "cancelled"])])
async def test_a_hung_step_fails_by_its_class_when_its_time_is_up(mock_clock, held, step_class, expected):
    steps, work = supervisor_of(("hung", step_class), ("next", "warn", "hung")), held()
    hung = steps.add("hung", work, "fallback")
    steps.add("next", lambda _: Result(None), None)

    async def let_the_time_pass():
        await work.started()
        mock_clock.jump(TIMEOUT)

    got = await run_while(steps, let_the_time_pass)

    assert list(statuses(got).values()) == expected
    assert (got[hung], got.outcomes["hung"].milliseconds, got.outcomes["hung"].repeatable) == (
        "fallback",
        30_000,
        False,
    )


async def test_waiting_for_another_step_does_not_use_up_a_steps_own_time(mock_clock, held):
    steps, works = supervisor_of(("a", "warn"), ("b", "warn", "a")), {"a": held(), "b": held()}
    for name, work in works.items():
        steps.add(name, work, None)

    async def let_each_take_nearly_all_of_it():
        for work in works.values():
            await work.started()
            mock_clock.jump(TIMEOUT - 1)
            work.released.set()

    assert statuses(await run_while(steps, let_each_take_nearly_all_of_it)) == {"a": "ok", "b": "ok"}


async def test_a_refusal_cancels_a_running_step_without_waiting_for_it(mock_clock, held):
    steps, slow = supervisor_of(("slow", "warn"), ("guard", "refuse")), held()
    steps.add("slow", slow, None)
    steps.add("guard", lambda _: slow.running.wait() and fail(BadInput("no"))(), None)

    assert statuses(await steps.run()) == {"slow": "cancelled", "guard": "refused"}


async def test_an_earlier_refuse_step_finishes_so_that_its_refusal_is_the_one_reported(mock_clock, held):
    steps, first = supervisor_of(("first", "refuse"), ("second", "refuse")), held(fail(BadInput("first")))
    steps.on_end = lambda name, *_: name == "second" and first.released.set()
    steps.add("first", first, None)
    steps.add("second", fail(BadInput("second")), None)

    assert statuses(await steps.run()) == {"first": "refused", "second": "refused"}


async def test_a_step_that_fails_before_policy_is_known_takes_the_class_that_policy_gives_it(mock_clock):
    steps, failed = supervisor_of(("early", "warn")), threading.Event()
    steps.add("early", lambda _: failed.set() or fail(BadInput("no"))(), None)
    steps.add("policy", lambda _: Result(failed.wait(), classes={"early": "refuse"}), None)

    assert statuses(await steps.run()) == {"early": "refused"}


@pytest.mark.parametrize(
    ("error", "status", "repeatable"),
    [
        (BadInput("x"), "warned", True),
        (Failure("x"), "warned", False),
        (KeyError("a bug"), "warned", False),
        (Refusal("x"), "refused", False),
    ],
)
async def test_only_a_failure_that_follows_from_the_inputs_may_be_stored(mock_clock, error, status, repeatable):
    steps = supervisor_of(("step", "warn"))
    steps.add("step", fail(error), None)

    outcome = (await steps.run()).outcomes["step"]

    assert (outcome.status, outcome.repeatable) == (status, repeatable)


async def test_a_failed_step_can_leave_a_part_for_the_others(mock_clock):
    steps = supervisor_of(("step", "warn"))
    output = steps.add("step", lambda _: Result("part", failure=BadInput("one file is broken")), "")

    got = await steps.run()

    assert (got[output], got.outcomes["step"].status) == ("part", "warned")
