"""How a harness runs one prompt against a mock model, with no login, no dialog and no other traffic."""

import json
from collections.abc import Callable
from typing import NamedTuple

import tomli_w

from harness_adapters.shared.loose_tables import Table

KEY = "dummy-key-for-the-mock-model"


class MockRun(NamedTuple):
    env: dict[str, str]
    config: str
    """The file in the home that holds `settings`."""
    settings: Table
    args: tuple[str, ...]
    """A prompt follows these."""
    own_server: Callable[[list[str]], Table]
    """The settings that make the bare harness start this command as an MCP server."""

    def text(self, more: Table) -> str:
        return (tomli_w.dumps if self.config.endswith(".toml") else json.dumps)(self.settings | more)
