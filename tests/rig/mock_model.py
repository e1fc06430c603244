"""The tests' model is the one that `doctor --verify` uses."""

import contextlib

from supervisor.doctor.mock_model import Call, Handler, MockModel, Reply, as_json
from tests.rig.machine import eventually

__all__ = ["Call", "Handler", "MockModel", "Reply", "as_json", "replying_only_when"]


@contextlib.contextmanager
def replying_only_when(model, condition):
    """Keep a harness running until `condition` holds. Bare Codex, for one, does not wait for its servers."""
    answer = model.answer

    def held(path, body):
        if body.get("tools"):
            with contextlib.suppress(AssertionError):  # the test's own assertion says more
                eventually(condition, 60)
        return answer(path, body)

    model.answer = held
    try:
        yield
    finally:
        model.answer = answer
