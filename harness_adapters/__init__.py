"""What one harness needs, one module each behind `protocol.Adapter`. May import `policies`.

No other package branches on a harness's name.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from policies.errors import UsageError, unknown

if TYPE_CHECKING:  # completion wants only the names
    from harness_adapters.protocol import Adapter

HARNESSES = ("claude", "codex", "goose", "opencode", "shell")


def adapter_for(harness: str) -> "Adapter":
    if harness not in HARNESSES:
        raise UsageError(unknown("harness", harness, HARNESSES))
    adapter: Adapter = import_module(f"{__name__}.{harness}").ADAPTER
    return adapter


def all_adapters() -> "list[Adapter]":
    return [adapter_for(harness) for harness in HARNESSES]
