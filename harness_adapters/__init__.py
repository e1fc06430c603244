"""What one harness needs, one package each behind `protocol.Adapter`. May import `policies`.

No other package branches on a harness's name.
"""

from policies.errors import UsageError, unknown

# Every launch reads the names, so nothing slow is imported until a harness is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness_adapters.protocol import Adapter, Declaration, Footprint
    from policies.world import World

HARNESSES = ("claude", "codex", "goose", "opencode", "gemini", "pi", "shell")
PUBLISHING = ("claude", "codex", "goose", "opencode", "gemini", "pi")
"""Those with an `activity` module: see `shared.activity`."""


def declaration_for(harness: str) -> "Declaration":
    declaration: Declaration = _module(harness, "declaration").DECLARATION
    return declaration


def adapter_for(harness: str) -> "Adapter":
    adapter: Adapter = _module(harness, "adapter").ADAPTER
    return adapter


def all_declarations() -> "list[Declaration]":
    return [declaration_for(harness) for harness in HARNESSES]


def all_adapters() -> "list[Adapter]":
    """Slow to import: a launch uses `all_declarations`."""
    return [adapter_for(harness) for harness in HARNESSES]


def footprint_of_other(world: "World", harness: str, is_granted: bool) -> "Footprint":
    """The footprint of a harness that the seat does not run. Where the declaration is enough, no adapter is loaded."""
    from harness_adapters.protocol import Arguments

    if not is_granted and (belongings := declaration_for(harness).belongings(world)).is_complete:
        return belongings.footprint(pinned=())
    return adapter_for(harness).footprint(world, Arguments())


def _module(harness: str, name: str) -> "Any":
    from importlib import import_module

    if harness not in HARNESSES:
        raise UsageError(unknown("harness", harness, HARNESSES))
    return import_module(f"{__name__}.{harness}.{name}")
