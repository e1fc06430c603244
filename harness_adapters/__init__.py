"""What one harness needs, one package each behind `protocol.Adapter`. May import `policies`.

No other package branches on a harness's name.
"""

from policies.errors import UsageError, unknown

# Every launch reads the names, so nothing slow is imported until an adapter is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness_adapters.protocol import Adapter

HARNESSES = ("claude", "codex", "goose", "opencode", "shell")


def adapter_for(harness: str) -> "Adapter":
    from importlib import import_module

    if harness not in HARNESSES:
        raise UsageError(unknown("harness", harness, HARNESSES))
    adapter: Adapter = import_module(f"{__name__}.{harness}.adapter").ADAPTER
    return adapter


def all_adapters() -> "list[Adapter]":
    return [adapter_for(harness) for harness in HARNESSES]
