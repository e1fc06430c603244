"""A real harness that goes over a usage limit as a child, and is resumed."""

import json
import threading

import pytest

from tests.rig.mock_model import Reply

pytestmark = pytest.mark.harness


@pytest.fixture
def spent(repository, model, rig, name):
    """The outcome of a child that loops, with a model whose every answer is long."""
    answer = model.answer

    def costly(path, body):
        reply = answer(path, body)
        text = reply.text.replace('"output_tokens": 1', '"output_tokens": 20000')
        return Reply(reply.content_type, text, reply.status)

    model.answer = costly
    model.script += [rig.shell_call("sleep 1") for _ in range(100)]
    words = ("--name=task", f"--agent={name}", "--prompt-file=-", "--dollars=0.01", "--minutes=1.5", "--wait", "--json")
    (outcome,) = repository.json("dispatch", *words, input="FIRST-MESSAGE", status=1)
    model.script.clear()
    return outcome


@pytest.mark.parametrize("name", ["claude"])
def test_a_child_that_spends_too_much_or_hangs_is_stopped_and_keeps_its_conversation(machine, model, spent):
    assert spent["state"] == "over-limit" and "of $0.01 (launch.limits.dollars)" in spent["cause"]
    assert "acompose send task" in machine.acompose("logs", "task").stdout
    answer, may_answer, heard = model.answer, threading.Event(), []

    def silent(path, body):
        heard.append(json.dumps(body))
        may_answer.wait(120)
        return answer(path, body)

    model.answer = silent
    machine.acompose("send", "--dollars=50", "--idle-minutes=0.1", "task", "SECOND-MESSAGE")
    (hung,) = machine.json("wait", "task", "--json", status=1)
    may_answer.set()

    assert hung["state"] == "over-limit" and "launch.limits.idleMinutes" in hung["cause"]
    assert any("FIRST-MESSAGE" in request and "SECOND-MESSAGE" in request for request in heard)


@pytest.mark.parametrize("name", ["codex"])
def test_a_model_with_no_price_is_not_free(spent):
    assert (spent["state"], spent["dollars"]) == ("over-limit", None) and "no known price" in spent["cause"]
