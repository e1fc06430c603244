"""`serve`, and the commands that manage its users and tokens in the database itself."""

import contextlib
import shlex
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines, print_table

if TYPE_CHECKING:
    from supervisor.webapp.accounts import Accounts
    from supervisor.webapp.dependencies import Site

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_RIGHTS = click.Choice(["admin", "member"], case_sensitive=False)


@click.group(invoke_without_command=True)
@click.option("--port", type=click.IntRange(0, 65535), default=7750, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback this needs TLS and --url.")
@click.option("--url", help="The address that people use, such as that of a TLS proxy in front.")
@click.option("--tls-cert", type=_FILE, help="A PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option(
    "--db", type=click.Path(dir_okay=False, path_type=Path), help="[default: ~/.agent-compose/server/config.db]"
)
@click.option(
    "--keep-days", type=click.IntRange(1, 3650), default=90, show_default=True, help="How long reported seats are kept."
)
@click.pass_context
def serve_command(
    context: click.Context,
    port: int,
    host: str,
    url: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    db: Path | None,
    keep_days: int,
) -> None:
    """\b
    Examples:
      acompose serve
      acompose serve --url https://config.example.com
      acompose serve user add ci-bot
    """
    world: World = context.obj
    context.meta["database"] = path = db or world.state / "server/config.db"
    if context.invoked_subcommand is None:
        from supervisor.webapp.app import serve

        with contextlib.suppress(KeyboardInterrupt):
            serve(world, path, (host, port), url, (tls_cert, tls_key), keep_days, _announce)


def _announce(site: "Site") -> None:
    if any(each.admin or each.name.lower() == "admin" for each in site.accounts.users()):
        advice = "To sign in without a token, run: acompose serve user link NAME"
    else:
        link = site.accounts.sign_in_link(site.accounts.add_user("admin", admin=True))
        advice = f"Sign in as admin with this link, which works once, within a day:\n  {link}"
    click.echo(f"Serving {site.database.path} at {site.origin}\n{advice}")


def _accounts() -> "Accounts":
    from supervisor.webapp.accounts import Accounts
    from supervisor.webapp.database import Database

    context = click.get_current_context()
    database = Database(context.meta["database"])
    context.call_on_close(database.close)
    return Accounts(database)


@serve_command.group()
def user() -> None:
    """Manage who can sign in.

    Example: acompose serve user add ci-bot
    """


@user.command("add")
@click.argument("name")
@click.option("--admin", is_flag=True, help="May edit the org's config, manage users and see everybody's seats.")
def add_user(name: str, admin: bool) -> None:
    """Add a user.

    Example: acompose serve user add ops --admin
    """
    _accounts().add_user(name, admin)
    print_lines(f"Added {name}. For their sign-in link, run: acompose serve user link {shlex.quote(name)}")


@user.command("link")
@click.argument("name")
def link_user(name: str) -> None:
    """Print a sign-in link, which works once, within a day. It replaces their last.

    Example: acompose serve user link admin
    """
    accounts = _accounts()
    print_lines(accounts.sign_in_link(accounts.user(name)))


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the users.

    Example: acompose serve user list --json
    """
    users = _accounts().users()
    if as_json:
        print_json([{"name": each.name, "admin": each.admin} for each in users])
    else:
        print_table(("NAME", "RIGHTS"), [(each.name, "admin" if each.admin else "member") for each in users])


@user.command("set")
@click.argument("name")
@click.argument("rights", type=_RIGHTS)
def set_user(name: str, rights: str) -> None:
    """Change a user's rights, and with them those of their tokens.

    Example: acompose serve user set ci-bot member
    """
    accounts = _accounts()
    accounts.set_admin(accounts.user(name), rights == "admin")
    print_lines(f"{name}: {rights}")


@user.command("remove")
@click.argument("name")
def remove_user(name: str) -> None:
    """Remove a user. Their tokens, their reported seats and the server's copy of their user config go too.

    Example: acompose serve user remove ci-bot
    """
    accounts = _accounts()
    accounts.remove_user(accounts.user(name))
    print_lines(f"Removed {name}.")


@serve_command.group()
def token() -> None:
    """Manage the tokens for config pull, config push and the API.

    Example: acompose serve token add ci-bot --label nightly
    """


@token.command("add")
@click.argument("name")
@click.option("--label", default="", help="What the token is for.")
def add_token(name: str, label: str) -> None:
    """Print a new token for a user. It cannot be shown again.

    Example: acompose serve token add ci-bot --label nightly
    """
    accounts = _accounts()
    print_lines(accounts.issue(accounts.user(name), "api", label))


@token.command("list")
@click.argument("name", required=False)
@json_option
def list_tokens(name: str | None, as_json: bool) -> None:
    """List tokens, unused links and browser sessions. Name a user to see only theirs.

    Example: acompose serve token list ci-bot
    """
    accounts = _accounts()
    tokens = accounts.tokens(accounts.user(name) if name else None)
    rows = [
        asdict(each) | {key: _time(getattr(each, key)) for key in ("created", "expires", "used")} for each in tokens
    ]
    if as_json:
        print_json(rows)
    else:
        header = ("ID", "USER", "KIND", "LABEL", "CREATED", "EXPIRES", "USED")
        print_table(header, [[cell or "" for cell in row.values()] for row in rows])


@token.command("revoke")
@click.argument("token_id", metavar="ID")
def revoke_token(token_id: str) -> None:
    """Revoke a token, link or session by its id in the list. It stops working at once.

    Example: acompose serve token revoke 3f9a1c0b52de
    """
    _accounts().revoke(token_id)
    print_lines(f"Revoked {token_id}.")


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
