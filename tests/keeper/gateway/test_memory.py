from dataclasses import replace

import pytest

from policies.mcp.servers import Server
from supervisor.keeper.gateway.memory import ClientInfo, Memory, query_of

SERVER = Server("s", "run", ("a",), {"TOKEN": "one"})
QUESTION = query_of(ClientInfo("harness", "2025-11-25", "{}"), {"method": "tools/list"})


@pytest.fixture
def harness():
    """No seat runs here."""


@pytest.fixture
def memory(tmp_path):
    """The memory as a new connection finds it."""
    return lambda server=SERVER, repository="/shop": Memory(str(tmp_path), repository, server)


def listing(*names, **more):
    return {"result": {"tools": [{"name": name} for name in names], **more}}


def test_any_change_to_the_definition_or_the_repository_finds_nothing(memory, tmp_path):
    memory().learn(QUESTION, listing("a"))
    changes = {
        "command": "other",
        "args": ("b",),
        "env": {"TOKEN": "two"},
        "cwd": "/",
        "url": "u",
        "headers": {"a": "b"},
    }

    assert memory().recall(QUESTION) == listing("a")
    assert [name for name, value in changes.items() if memory(replace(SERVER, **{name: value})).recall(QUESTION)] == []
    assert memory(repository="/blog").recall(QUESTION) is None
    (file,) = tmp_path.glob("mcp/answers/*")
    assert file.stat().st_mode & 0o777 == 0o600
    assert "one" not in file.read_text()


def test_an_answer_that_keeps_changing_is_waited_for_until_it_repeats(memory):
    recalled = []
    for names in ("ab", "ba", "c", "d", "d"):
        memory().learn(QUESTION, listing(*names))
        recalled.append(bool(memory().recall(QUESTION)))

    assert recalled == [True, True, True, False, True]


def test_a_list_that_grows_to_what_it_was_is_not_wrong(memory):
    for _ in range(3):
        connection = memory()
        connection.learn(QUESTION, listing("a"))
        connection.learn(QUESTION, listing("a", "b"))

    assert memory().recall(QUESTION) == listing("a", "b")


@pytest.mark.parametrize("answer", [listing("a", nextCursor="2"), {"error": {"code": -32603}}, {"result": 3}])
def test_pages_and_passing_errors_are_not_remembered(memory, answer):
    memory().learn(QUESTION, listing("a"))

    memory().learn(QUESTION, answer)

    assert memory().recall(QUESTION) is None


@pytest.mark.parametrize("damage", ["", "[]", '{"x": 1}', "\0{"])
def test_a_damaged_memory_is_an_empty_one(memory, tmp_path, damage):
    memory().learn(QUESTION, listing("a"))
    next(tmp_path.glob("mcp/answers/*")).write_text(damage)

    assert memory().recall(QUESTION) is None
    memory().learn(QUESTION, listing("b"))
    assert memory().recall(QUESTION) == listing("b")
