"""What the `mcp` verbs work on, and the options that they share."""

import contextlib
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import click

from policies.config.launch_policy import McpRules
from policies.errors import Failure
from policies.roles.roster import Roster
from policies.world import World, expand
from supervisor.base.terminal import say
from supervisor.cli.hidden_files import visible_inventory
from supervisor.config.policy import launch_policy
from supervisor.mcp import editing
from supervisor.mcp.masking import lines_of
from supervisor.mcp.selection import select_servers
from supervisor.output import option_group, print_lines
from supervisor.roles.roster import current_roster


@dataclass
class Target:
    """The inventory and roster that a command works on."""

    world: World
    inventory: str | None = None
    person_source: str | None = None

    @cached_property
    def path(self) -> Path:
        return expand(self.world, self.inventory, self.world.cwd) if self.inventory else visible_inventory(self.world)

    @cached_property
    def roster(self) -> Roster:
        source = expand(self.world, self.person_source, self.world.cwd) if self.person_source else None
        return current_roster(self.world, source)

    def slugs(self, names: tuple[str, ...]) -> list[str]:
        return editing.slugs_of(self.roster, names) if names else []

    def report(self, verb: str, name: str, definition: editing.Definition) -> None:
        first, second = lines_of(name, entry := editing.entry_of(definition, name, self.path))
        print_lines(f"{verb} {first}", second)
        with contextlib.suppress(Failure):  # another entry is broken, which a launch reports
            role = self.roster.slug_for(next(iter(entry.scope.roles or self.roster.roles)))
            is_confined = launch_policy(self.world, remember=False).rules.sandbox.mode != "off"
            here = select_servers(
                self.world.unrecorded(), self.roster, role or "", McpRules(), self.path, is_confined=is_confined
            )
            if name in here.admissions:
                say(f"{name} is left out here: {here.omitted[name]}; to accept that: {here.admissions[name]}")


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if not isinstance(context.obj, Target):
        context.obj = Target(context.obj)
    if value:
        setattr(context.obj, str(option.name), value)


# These may come before or after the subcommand.
_remembered = partial(click.option, callback=_remember, expose_value=False)
target_options = option_group(
    _remembered("--inventory", metavar="FILE", help="Use this inventory, not ~/.mcporter/mcporter.json."),
    _remembered("--person-source", metavar="DIR", help="Take the roles from this person package."),
)
role_option = click.option("--role", metavar="ROLE", help="Show what this role gets here, and what it does not.")
roles_option = click.option(
    "--role", "roles", metavar="ROLE", multiple=True, help="Give it only to this role; repeatable. Default: every role."
)
