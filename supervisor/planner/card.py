"""What the identity card says about one launch."""

from typing import Literal

from policies.membership import read_membership
from policies.roles.composition import Bundle
from policies.world import abbreviate
from supervisor.mcp.selection import admit_command
from supervisor.planner.launch import Launch
from supervisor.planner.steps.mcp import McpScope
from supervisor.roles.card import boundary_row, identity_card
from supervisor.sandbox.explanation import card_rows
from supervisor.sandbox.features.feature import Confinement

_MAX_LEFT_OUT_ROWS = 5
_COLOR_DEPTHS: tuple[Literal["none", "256", "true"], ...] = ("none", "256", "true")


def cards_for(
    launch: Launch,
    bundle: Bundle,
    scope: McpScope,
    confinement: Confinement | None,
    withheld: tuple[str, ...],
    warnings: int,
) -> dict[str, str]:
    """The card in each colour depth."""
    rows = [
        boundary_row(launch.roster.duties_of(launch.role)),
        ("workspace", abbreviate(launch.world, launch.workspace)),
        ("skills", _some(sorted(bundle.skills))),
        *_server_rows(scope),
        *card_rows(confinement),
        *(("withheld", phrase) for phrase in dict.fromkeys(withheld)),
    ]
    if (membership := read_membership(launch.world)) and membership.reports_since:
        rows.append(("reports", f"audit records go to {membership.server}"))
    if warnings:
        rows.append(("warnings", f"{warnings} (AGENT_COMPOSE_VERBOSE=1 shows them)"))
    return {depth: identity_card(bundle.identity, launch.harness.name, rows, depth) for depth in _COLOR_DEPTHS}


def _server_rows(scope: McpScope) -> list[tuple[str, str]]:
    """The selected servers, then each that was left out, with the command that admits it or else the reason."""
    selection = scope.selection
    if not selection:
        return []
    remedies = {**selection.omitted, **selection.admissions}
    remedies |= {each.name: admit_command(each, selection.role) for each in scope.left_out}
    rows = [("left out", f"{name}: {remedy}") for name, remedy in remedies.items()][:_MAX_LEFT_OUT_ROWS]
    if rest := list(remedies)[_MAX_LEFT_OUT_ROWS:]:
        rows.append(("left out", f"{_some(rest)}: see agent-compose mcp"))
    limited = [("", f"{name}: {words}") for name in scope.selected if (words := selection.terms[name].summary)]
    return [("mcp", _some(scope.selected)), *limited, *rows]


def _some(names: list[str], shown: int = 6) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return (", ".join(names[:shown]) or "none") + more
