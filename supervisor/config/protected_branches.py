"""The branches to which no seat may push, and those that none may replace."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from policies.config.layers import CHECKOUT_SCOPES, ConfigLayer
from policies.formats.typed_lists import readings
from policies.world import World
from supervisor.config.files import config_files
from supervisor.sandbox.git_access.provenance import Provenance, Source

PROTECTED = "vcs.branch.protected"
BASE = "vcs.pullRequest.base"


def protected_branches(world: World, provenance: Provenance, repository: Path, key: str) -> list[str]:
    """The values of all scopes add up. What a checkout's file once named stays until the user trusts its removal."""
    found = config_files(world)
    stated = [[key, entry] for entry in _named_in(found.layers(*CHECKOUT_SCOPES), key)]
    source = Source((str(repository), key), [found.of("workspace").path], stated)
    entries = [
        *_named_in(found.layers("org", "user"), key),
        *(entry for _, entry in provenance.all_ever_stated(source)),
    ]
    return [pattern for entry in entries for pattern in readings(entry)]


def listed_now(world: World, key: str) -> list[str]:
    """For a seat that runs, to add to those of its launch."""
    return [pattern for entry in _named_in(config_files(world).layers(), key) for pattern in readings(entry)]


def _named_in(layers: Sequence[ConfigLayer], key: str) -> Iterator[str]:
    top, section, name = key.split(".")
    for layer in layers:
        if value := ((layer.values.get(top) or {}).get(section) or {}).get(name):
            yield from [value] if isinstance(value, str) else value
