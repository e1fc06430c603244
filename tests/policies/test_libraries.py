import sys

import pytest

from policies.formats.libraries import absent, postponed


@pytest.fixture
def slow(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("answer = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "slow_module"
    sys.modules.pop("slow_module", None)


def test_a_postponed_module_loads_on_first_use(slow):
    with postponed(slow, ready=1):
        module = __import__(slow, fromlist=["ready"])
    assert module.ready == 1
    assert slow not in sys.modules

    assert module.answer == 42


def test_a_library_that_needs_it_at_once_gets_the_real_one(slow):
    with postponed(slow):
        assert __import__(slow).answer == 42
    assert sys.modules[slow].__file__


def test_an_absent_module_is_there_again_afterwards(slow):
    with absent(slow), pytest.raises(ImportError):
        __import__(slow)
    assert __import__(slow).answer == 42


def test_a_cold_launch_loads_none_of_them(machine):
    machine.inventory()
    machine.probe("claude")

    done = machine.acompose("engineer", "claude", env={"PYTHONPROFILEIMPORTTIME": 1})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {"trio", "pydantic"} <= loaded
    assert not loaded & {"asyncio", "importlib.metadata", "rich", "structlog"}
