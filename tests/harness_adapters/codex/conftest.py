"""Launching a seat of the real Codex."""

import pytest

from tests.rig import codex


@pytest.fixture
def real(machine, model, install):
    install("codex")
    codex.configure(machine, model)
    machine.inventory()
    # Plugins and logins make Codex look things up; the mock refuses to pass that on.
    machine.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
    return lambda *args, flags=(), **options: machine.acompose(*flags, "engineer", "codex", *args, **options)
