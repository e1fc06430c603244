"""Entries of a sandbox's rules that fit the schema, yet would refuse every launch or hide nothing."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from policies import domains
from policies.config.layers import Layer
from policies.errors import BadInput
from supervisor.sandbox.resolution import canonical_grant
from supervisor.storage.recorder import Recorder

_HIDES_NOTHING = {
    r"^\s|\s$": "starts or ends with a space",
    "^[\u2018\u201c]": "is in curly quotes, so use straight ones",
    r"^\$": "starts with a variable, which is not expanded, so use ~/ or a full path",
    r"\{[^{},]*+,[^{}]*+\}": "has a {a,b} list, which is not expanded, so give each an entry",
}


def reach_mistakes(rules: Mapping[str, Any], place: str) -> Iterator[str]:
    """A line for each bad entry of valid `ReachRules`, as they are written. `place` names them: `FILE: reach`."""
    root = Path("/")
    nowhere = Recorder({"HOME": "/"}, root)  # where a path leads is each machine's affair
    for key, entries, check in (
        ("allow", rules.get("allow"), lambda word: canonical_grant(nowhere, root, word)),
        ("hide", rules.get("hide"), _check_hidden),
        ("network.allow", (rules.get("network") or {}).get("allow"), domains.split),
    ):
        for entry in entries or ():
            try:
                check(entry)
            except BadInput as error:
                yield f"{place}.{key}: {error}"


def sandbox_mistakes(layer: Layer, source: Path | str) -> Iterator[str]:
    """Those of a config file. It stays readable with them, so that its other limits hold and `config` can mend it."""
    return reach_mistakes(layer.values.get("launch", {}).get("sandbox", {}), f"{source}: launch.sandbox")


def _check_hidden(path: str) -> None:
    for mark, problem in _HIDES_NOTHING.items():
        if re.search(mark, path):
            raise BadInput(f"{path!r} {problem}; if that character is meant, write ? for it")
