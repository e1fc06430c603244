"""What one harness needs, one module each behind `protocol.Adapter`. May import `policies`.

No other package branches on a harness's name.
"""

from importlib import import_module

from harness_adapters.protocol import Adapter
from policies.errors import UsageError, unknown

HARNESSES = ("claude", "codex", "goose", "opencode", "shell")


def adapter_for(harness: str) -> Adapter:
    if harness not in HARNESSES:
        raise UsageError(unknown("harness", harness, HARNESSES))
    adapter: Adapter = import_module(f"{__name__}.{harness}").ADAPTER
    return adapter


def all_adapters() -> list[Adapter]:
    return [adapter_for(harness) for harness in HARNESSES]
