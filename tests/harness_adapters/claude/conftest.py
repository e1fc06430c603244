"""Launching a seat of Claude Code: the real one, or a probe that prints what it was given."""

import pytest

from tests.rig import claude
from tests.rig.claude import SETTINGS


@pytest.fixture
def real(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    machine.inventory()
    return lambda *args, **options: machine.acompose("engineer", "claude", *args, **options)


@pytest.fixture
def probed(machine):
    machine.probe("claude")
    machine.inventory()
    machine.write(SETTINGS, {})
    return lambda *args, **options: machine.json("engineer", "claude", *args, **options)
