"""`join` and `web`."""

from typing import TYPE_CHECKING

import click

from policies import IS_MACOS
from policies.errors import Failure, UsageError
from policies.membership import read_membership
from policies.world import World
from supervisor.base.environment import KEEPER
from supervisor.base.terminal import say
from supervisor.output import print_lines

if TYPE_CHECKING:
    from supervisor.doctor.setup import Dialogue
    from supervisor.sync.client import Client


@click.command()
@click.argument("url", required=False)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: join, and approve the servers that are shown.")
@click.option("--leave", is_flag=True, help="Stop pulling and reporting, and remove what the org handed out.")
@click.pass_obj
def join_command(world: World, url: str | None, yes: bool, leave: bool) -> None:
    """URL is your sign-in link. With only the server's address, it asks for a link or a token.
    It shows what the org will set and see before it changes anything, and then does what `init` does.

    \b
    Examples:
      acompose join https://config.example.com
      acompose join --leave
    """
    if world.variable(KEEPER):
        raise Failure("a seat can neither read the token nor write the user's config; run this outside the seat")
    if bool(url) == leave:
        raise UsageError("give either your sign-in link or the server's address, or --leave")
    world = world.unrecorded()
    if not url:
        return _leave(world)
    from supervisor.doctor.setup import Dialogue, set_up
    from supervisor.sync.client import Client
    from supervisor.sync.joining import sign_in

    client = Client(sign_in(world, url))
    with client.http:
        problems = _join(world, client, Dialogue(yes))
    set_up(world, yes)
    if problems:
        say(*problems)
        raise click.exceptions.Exit(1)
    return None


def _join(world: World, client: "Client", dialogue: "Dialogue") -> list[str]:
    from supervisor.config.team_trust import waiting_servers
    from supervisor.doctor.team_checks import handed_out
    from supervisor.sync.exchange import Exchange
    from supervisor.sync.freshness import check_in
    from supervisor.sync.joining import terms_of_joining
    from supervisor.sync.login import remember

    server = client.login.server
    exchange = Exchange(world, client, push=False, prefer=None, dry_run=False)
    remember(world, client.login, as_default=False)
    print_lines(*terms_of_joining(server, exchange.answer), "")
    if not (dialogue.yes or dialogue.asks):
        raise Failure(f"there is no terminal to ask on; to agree to the above, run: agent-compose join {server} --yes")
    if not dialogue.confirm("Join?"):
        raise Failure(f"nothing was pulled; to join later, run: agent-compose join {server}")
    remember(world, client.login)
    outcomes = list(exchange.outcomes())
    print_lines(*(f"{each.path}: {each.note}" for each in outcomes if each.scope == "org" and each.note))
    for waiting in waiting_servers(world):
        print_lines("The org's MCP server:", *(f"  {line}" for line in waiting.lines))
        if dialogue.yes or dialogue.offer("  Let it run in your seats?"):
            waiting.approve()
        else:
            print_lines("  It stays off until you approve it with `agent-compose trust`.")
    check_in(world, client)
    if read_membership(world):
        print_lines(*(f"  {each.detail}; {each.remedy}" for each in handed_out(world)))
        print_lines(f"Joined {server}. `acompose web` opens it.", "")
    return [outcome.problem for outcome in outcomes if outcome.problem]


def _leave(world: World) -> None:
    from supervisor.sync.enrolment import leave
    from supervisor.sync.freshness import check_out

    left = leave(world)
    if left:
        check_out(world, left)
        print_lines(f"Left {left.server}. Its token stays valid until you revoke it at {left.server}/tokens")
    else:
        print_lines("This machine has joined no team")


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open no browser.")
@click.pass_obj
def web_command(world: World, only_print: bool) -> None:
    """The link works once, within five minutes. Where there is no desktop, it is printed.

    \b
    Example:
      acompose web
    """
    import webbrowser

    from supervisor.sync.client import Client
    from supervisor.sync.login import find_login

    client = Client(find_login(world.unrecorded(), None, ask=False))
    with client.http:
        link = client.sign_in_link()
    # Without a desktop Python would choose a text browser, and the pages need JavaScript.
    has_desktop = IS_MACOS or any(map(world.variable, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if not only_print and has_desktop and webbrowser.open(link):
        print_lines(f"Opened {client.login.server} in your browser")
    else:
        print_lines(link)
