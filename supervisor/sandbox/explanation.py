"""A reach in words: for the model, the card, the audit and `why`."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.sandbox.grants import GRANTS
from policies.sandbox.reach import Reach
from policies.sandbox.terms import Terms
from supervisor.sandbox.backends import Backend

if TYPE_CHECKING:
    from policies.audit import NoSandbox, SandboxRecord

_PREPARED_HOME = "Your home directory is writable too."
_REAL_HOME = (
    "Your home directory is the user's own and is read-only, so point a tool that writes there at a directory under "
    "$XDG_CACHE_HOME."
)
_GIT_CONFIG_IS_A_COPY = "Changes to git's config last for this session, except branch tracking and new remotes."


class Confinement(NamedTuple):
    """What the `sandbox` step decided."""

    terms: Terms
    reach: Reach
    backend: Backend
    private: Path | None = None
    """The seat's own writable directory, once it has one."""


def for_the_model(confinement: Confinement, home_is_prepared: bool) -> str:
    reach, terms = confinement.reach, confinement.terms
    closed = [f"{grant.what} (`{name}`)" for name, grant in GRANTS.items() if name not in reach.grants]
    workspace = "is read-only" if terms.read_only else "is writable, but for git's hooks and config"
    hosts = ", ".join(reach.network or ()) or "no host at all"
    lines = [
        f"You run in a sandbox. The workspace, {reach.workspace}, {workspace}.",
        "You can also write to your temporary directory, to the caches that variables such as XDG_CACHE_HOME name, "
        "and to any path that is open to you.",
        f"{_PREPARED_HOME if home_is_prepared else _REAL_HOME} Everything else is read-only.",
        f"Closed to you, with the word that opens each: {'; '.join(closed)}; other agents' logins (that agent's name).",
        *([f"Also hidden: {', '.join(terms.hide)}."] if terms.hide else []),
        *([f"Open to you: {', '.join(reach.grants)}."] if reach.grants else []),
        *([f"The network is limited to: {hosts}."] if reach.network is not None else []),
        *([_GIT_CONFIG_IS_A_COPY] if confinement.backend.name == "bubblewrap" and not terms.read_only else []),
        "If the sandbox stops you, do not look for a way around it. Say what you need; the user can launch again "
        "with `--allow WORD`, `--allow PATH` or `--allow net:HOST` before the role's name.",
    ]
    return "## Sandbox\n\n" + "\n".join(lines)


def card_rows(confinement: Confinement | None) -> list[tuple[str, str]]:
    if confinement is None:
        return [("sandbox", "off")]
    reach, terms = confinement.reach, confinement.terms
    network = "open" if reach.network is None else ", ".join(reach.network) or "closed"
    workspace = "read-only" if terms.read_only else "writable"
    rows = [("sandbox", f"{confinement.backend.name}; workspace {workspace}; network {network}")]
    rows += [("granted", f"{grant} ({giver})") for grant, giver in reach.grants.items()]
    return rows + ([("hidden", ", ".join(terms.hide))] if terms.hide else [])


def for_the_audit(confinement: Confinement | None, gaps: tuple[str, ...]) -> "NoSandbox | SandboxRecord":
    if confinement is None:
        return {"backend": "off"}
    reach = confinement.reach
    return {
        "backend": confinement.backend.name,
        "workspace": "read" if confinement.terms.read_only else "write",
        "writable": [str(path) for path in reach.paths("write")],
        "grants": list(reach.grants),
        "hide": list(confinement.terms.hide),
        "network": None if reach.network is None else list(reach.network),
        "not_enforced": list(gaps),
    }
