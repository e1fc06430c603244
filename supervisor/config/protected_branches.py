"""The branches to which no seat may push."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from policies.config.layers import CHECKOUT_SCOPES, ConfigLayer
from policies.formats.typed_lists import readings
from policies.world import World
from supervisor.config.files import config_files
from supervisor.sandbox.git_access.provenance import Provenance, Source

_PROTECTED = "vcs.branch.protected"


def protected_branches(world: World, provenance: Provenance, repository: Path) -> list[str]:
    """The lists of all scopes add up. What a checkout's file once listed stays until the user trusts its removal."""
    found = config_files(world)
    stated = [[_PROTECTED, entry] for entry in _protected_in(found.layers(*CHECKOUT_SCOPES))]
    source = Source((str(repository), _PROTECTED), [found.of("workspace").path], stated)
    entries = [*_protected_in(found.layers("org", "user")), *(entry for _, entry in provenance.all_ever_stated(source))]
    return [pattern for entry in entries for pattern in readings(entry)]


def listed_now(world: World) -> list[str]:
    """For a seat that runs, to add to those of its launch."""
    return [pattern for entry in _protected_in(config_files(world).layers()) for pattern in readings(entry)]


def _protected_in(layers: Sequence[ConfigLayer]) -> Iterator[str]:
    for layer in layers:
        yield from ((layer.values.get("vcs") or {}).get("branch") or {}).get("protected") or ()
