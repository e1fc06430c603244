"""A reach in words: for the model, the card, the audit and `why`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.sandbox.features.feature import Confinement
from supervisor.sandbox.features.registry import FEATURES

if TYPE_CHECKING:
    from policies.audit import NoSandbox, SandboxRecord

# A login shell may reset PATH.
_COMMAND = Path(sys.executable).with_name("acompose")


def for_the_model(confinement: Confinement, home_is_prepared: bool) -> str:
    lines = [
        *(line for feature in FEATURES for line in feature.for_the_model(confinement)),
        *(["$HOME is a directory that was prepared for you, and is writable."] if home_is_prepared else []),
        "You can write to your temporary directory and to any path that is open to you. The rest is read-only.",
        "If the sandbox stops you, do not look for a way around it. Tell the user what you need, and run "
        "`acompose ask WHAT --why 'REASON' --wait`, where WHAT is one of those words, a path to write, `read:PATH` or "
        "`net:HOST`. It waits while the user answers in another terminal, and succeeds once that is open: then try "
        "again. If it is cut short, run it again. If it fails, pass on what it says. Ask for the least that will do.",
        *([f"If your shell does not find `acompose`, it is {_COMMAND}."] if _COMMAND.exists() else []),
    ]
    return "## Sandbox\n\n" + "\n".join(lines)


def card_rows(confinement: Confinement | None) -> list[tuple[str, str]]:
    if confinement is None:
        return [("sandbox", "off")]
    summary = filter(None, (confinement.backend.name, *(feature.summary(confinement) for feature in FEATURES)))
    return [("sandbox", "; ".join(summary)), *(row for feature in FEATURES for row in feature.card_rows(confinement))]


def for_the_audit(confinement: Confinement | None, gaps: tuple[str, ...]) -> "NoSandbox | SandboxRecord":
    if confinement is None:
        return {"backend": "off"}
    reach = confinement.reach
    record: SandboxRecord = {
        "backend": confinement.backend.name,
        "workspace": "read" if confinement.terms.read_only else "write",
        "writable": [str(path) for path in reach.paths("write")],
        "grants": list(reach.grants),
        "hide": list(confinement.terms.hide),
        "network": None if reach.network is None else list(reach.network),
        "not_enforced": list(gaps),
    }
    if secrets := confinement.terms.secrets:
        record["secrets"] = {name: list(hosts) for name, hosts in secrets.items()}
    return record
