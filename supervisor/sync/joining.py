"""Signing a machine in, and saying what joining means."""

import os
import sys

import click

from policies.config.explanation import as_text
from policies.config.layers import layer_of
from policies.config.resolver import claims_of
from policies.config.team import team_in
from policies.errors import Failure
from policies.world import World
from supervisor.sync.client import Client, UnknownToken
from supervisor.sync.login import VARIABLE, ServerLogin, authority_for, checked_token, remember, saved_token
from supervisor.sync.protocol import Pulled, origin_of


def sign_in(world: World, url: str) -> ServerLogin:
    """A link is spent for a token of this machine's own, which is kept at once: the link will not work again."""
    address, _, secret = url.strip().partition("#")
    server = origin_of(address.removesuffix("/login"))
    known, authority = world.variable(VARIABLE) or saved_token(world, server), authority_for(world, server)

    def with_token(token: str) -> ServerLogin:
        return ServerLogin(server, checked_token(server, token), False, authority)

    if not secret and known and _is_accepted(with_token(known)):
        return with_token(known)
    if not secret:
        _, is_link, secret = _ask_for_link(server).rpartition("#")
        if not is_link:
            return with_token(secret)
    client = Client(with_token(secret))
    try:
        with client.http:
            login = with_token(client.token_for_link(os.uname().nodename))
    except UnknownToken:
        # The same command again, as after a first run that had no terminal.
        if known and _is_accepted(with_token(known)):
            return with_token(known)
        raise Failure("that link is unknown, used or expired; ask an admin for a new one") from None
    remember(world, login, as_default=False)
    return login


def _is_accepted(login: ServerLogin) -> bool:
    client = Client(login)
    try:
        with client.http:
            client.pull(None)
    except UnknownToken:
        return False
    return True


def _ask_for_link(server: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(f"Your sign-in link or token for {server}", hide_input=True, err=True))
    if typed := sys.stdin.buffer.read(1024).decode("utf-8-sig", "replace").strip():
        return typed
    raise Failure(f"no valid token for {server}; ask an admin for a sign-in link, and give it in place of the address")


def terms_of_joining(server: str, answer: Pulled) -> list[str]:
    """What the org will set on this machine, and what it will see of it."""
    layer = layer_of("org", answer.org.document or {})
    team, claims = team_in(layer.values), dict(claims_of(layer))
    sets = [f"{'.'.join(path)} = {as_text(each.value)}" for path, each in claims.items() if path[0] == "launch"]
    sets += [f"worktrees.setup runs {each['run']}" for each in layer.values.get("worktrees", {}).get("setup", ())]
    sets += [f"roles and skills from {each.url} at {each.commit[:12]}" for each in team.packages]
    sets += [f"the MCP server {name}, once you approve it" for name in team.mcp_servers]
    if others := [key for key in layer.values if key not in ("launch", "team", "version")]:
        sets.append(f"what seats are told of: {', '.join(others)}")
    if team.max_age_hours:
        sets.append(f"no launch once the last pull is over {team.max_age_hours:g} hours old")
    sees = ["this machine's name, version and roles, when it was last in contact, and which policy it has"]
    if team.report:
        sees.append(
            "each seat's audit records from now on: role, paths, reach, denied hosts, tool names, exit and cost"
        )
    return [
        f"Joining {server}" + (f" as {answer.name}." if answer.name else "."),
        "The org sets, and can change at any time:",
        *(f"  {line}" for line in sets or ["nothing yet"]),
        "Its admins see:",
        *(f"  {line}" for line in sees),
        "  never prompts, secrets or the contents of files",
    ]
