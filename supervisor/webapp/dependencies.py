"""What routes are handed."""

import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import ImmutableMultiDict

from policies.config.layers import Scope
from policies.world import World
from supervisor.sync.protocol import MAX_BODY_BYTES
from supervisor.webapp.accounts import Accounts, User
from supervisor.webapp.database import Database
from supervisor.webapp.guard import is_api
from supervisor.webapp.org_checks import OrgCatalog
from supervisor.webapp.stored_configs import HttpFailure, StoredConfig

PLACES: dict[Scope, str] = {"org": "/org", "user": "/user", "workspace": "/workspaces/{workspace}"}
"""Each scope's path, among the pages and under `/api`."""


@dataclass(frozen=True)
class Site:
    world: World
    database: Database
    accounts: Accounts
    origin: str
    keep_days: int
    """For how long reported seats are kept."""

    @property
    def oldest_kept(self) -> float:
        return time.time() - self.keep_days * 86400


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _caller(request: Request) -> User:
    user: User = request.state.user
    return user


async def _admin(user: "Caller") -> User:
    if not user.admin:
        raise HttpFailure(403, "only admins can see this")
    return user


async def _stored_config(request: Request, site: "ThisSite", user: "Caller") -> StoredConfig:
    first = request.scope["path"].removeprefix("/api").split("/")[1]
    scope = next(scope for scope, place in PLACES.items() if place.split("/")[1] == first)
    catalog, for_people = OrgCatalog(site.world, site.database), not is_api(request)
    # A push may name a role of its own machine's that the server has yet to hear of.
    check = catalog.check if scope == "org" else catalog.check_roles if for_people else None
    return StoredConfig(site.database, user, scope, request.path_params.get("workspace"), check, for_people=for_people)


async def _body(request: Request) -> bytes:
    return await request.body()


async def _fields(request: Request) -> ImmutableMultiDict[str, str]:
    form = await request.form(max_files=0, max_fields=MAX_BODY_BYTES)
    return ImmutableMultiDict([(name, str(value).replace("\r\n", "\n")) for name, value in form.multi_items()])


ThisSite = Annotated[Site, Depends(_site)]
Caller = Annotated[User, Depends(_caller)]
Admin = Annotated[User, Depends(_admin)]
ThisConfig = Annotated[StoredConfig, Depends(_stored_config)]
Body = Annotated[bytes, Depends(_body)]
Fields = Annotated[ImmutableMultiDict[str, str], Depends(_fields)]
