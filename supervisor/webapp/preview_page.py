"""The Preview page: the merged config, and the whole seat that it makes of a role."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import Response

from policies.config.launch_policy import LaunchPolicy
from policies.config.layers import ConfigLayer
from policies.config.prompt import render
from policies.config.team import team_entries
from policies.config.trust import policy_in_force
from policies.errors import BadInput
from policies.roles.composition import DEFAULT_TIER, Composition
from policies.roles.roster import Role
from policies.sandbox.terms import Terms
from supervisor.mcp.team_servers import review_of
from supervisor.mcp.tool_limits import is_entry_denied
from supervisor.roles.bundles import build_bundle
from supervisor.roles.team_packages import team_sources
from supervisor.sandbox.resolution import terms_for
from supervisor.webapp.api import effective_for
from supervisor.webapp.dependencies import Caller, ThisSite
from supervisor.webapp.org_checks import OrgCatalog
from supervisor.webapp.rendering import page
from supervisor.webapp.stored_configs import workspaces_of

router = APIRouter()


@dataclass(frozen=True)
class SeatPreview:
    role: Role
    is_allowed: bool
    instructions: str
    skills: list[str]
    servers: dict[str, list[str]]
    """The org's, each with what it runs."""


@router.get("/preview")
def preview(request: Request, site: ThisSite, user: Caller, workspace: str = "", role: str = "") -> Response:
    resolution, catalog = effective_for(site, user, workspace, for_people=True), OrgCatalog(site.world, site.database)
    org, policy = resolution.layers[0], policy_in_force(resolution.layers, {})
    seat, terms, refusal = _seat(catalog, org, policy, role) if role else None, None, None
    try:
        terms = _terms(policy, seat.role if seat else None)
    except BadInput as error:
        refusal = str(error)
    return page(
        request,
        "preview.html",
        workspaces=[each for each in workspaces_of(site.database, user) if not each.deleted],
        chosen=workspace,
        roles=catalog.offered_roles(org),
        seat=seat,
        terms=terms,
        limits=policy.rules.limits.model_dump(by_alias=True, exclude_none=True),
        refusal=refusal,
        leaves=[
            provenance
            for path, provenance in resolution.leaves.items()
            if path != ("version",) and (path[0] != "team" or provenance.winner.layer is org)
        ],
        prompt="\n\n".join(filter(None, (seat.instructions.strip() if seat else "", render(resolution.config)))),
    )


def _terms(policy: LaunchPolicy, role: Role | None) -> Terms:
    """Paths stay as they are written, since they are another machine's."""
    return terms_for(policy, role.reach if role else None, None, (), {}, None, str)


def _seat(catalog: OrgCatalog, org: ConfigLayer, policy: LaunchPolicy, name: str) -> SeatPreview:
    roster = catalog.roster(org)
    role, allowed = roster.role(name), policy.rules.roles
    sources = team_sources(catalog.world, catalog.roots(org), roster, role.slug, [])
    tier = DEFAULT_TIER if DEFAULT_TIER in role.model_tier or not role.model_tier else role.model_tier[0]
    with tempfile.TemporaryDirectory() as out:
        composition = Composition(role.slug, model_tier=tier, sources=tuple(sources))
        bundle = build_bundle(catalog.world, roster, composition, Path(out))
    servers = {
        server: review_of(entry)
        for server, entry in team_entries(org.values).items()
        if not (entry.switched_off or is_entry_denied(policy.rules.mcp, server, entry))
        and (not entry.scope.roles or role.slug in map(roster.slug_for, entry.scope.roles))
    }
    is_allowed = allowed is None or role.slug in map(roster.slug_for, allowed)
    return SeatPreview(role, is_allowed, bundle.instructions, sorted(bundle.skills), servers)
