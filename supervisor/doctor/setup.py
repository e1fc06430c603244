"""What `init` does. Every step is safe to repeat."""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from harness_adapters import adapter_for
from harness_adapters.shared.loose_tables import table_at
from policies.config.edits import set_value
from policies.config.layers import Document
from policies.errors import BadInput, Failure, cause_of
from policies.mcp.inventory import Entry
from policies.roles.roster import Roster
from policies.sandbox.grants import GRANTS, opened_by
from policies.world import World, abbreviate
from supervisor.base.terminal import printable, say
from supervisor.config.policy import launch_policy
from supervisor.config.writes import edit_scope
from supervisor.doctor import wrappers
from supervisor.doctor.needed_grants import needed_grants
from supervisor.doctor.path_dependencies import absent_dependencies
from supervisor.doctor.server_trial import can_try, report_of, try_servers
from supervisor.doctor.trial import Trial, apparmor_step, remedy, try_sandbox
from supervisor.host.harnesses import Harness, harnesses
from supervisor.mcp.editing import Definition, add_server, editing, entry_of, slugs_of
from supervisor.mcp.importing import Candidate, discover
from supervisor.mcp.location import inventory_path, load_inventory
from supervisor.mcp.masking import lines_of, masked_line
from supervisor.mcp.selection import roles_of
from supervisor.output import print_lines
from supervisor.roles.roster import current_roster
from supervisor.storage.atomic import make_private_directory, write_file

T = TypeVar("T")


@dataclass(frozen=True)
class Dialogue:
    """How the steps ask."""

    yes: bool
    """Take every default without asking."""

    @property
    def asks(self) -> bool:
        return not self.yes and os.isatty(0) and os.isatty(1)

    def ask(self, question: str, default: str, parse: Callable[[str], T]) -> T:
        """Ask until `parse` accepts the answer. Without a terminal the default stands, for `confirm` to show."""
        while self.asks:
            try:
                return parse(click.prompt(printable(question), default=default))
            except Failure as error:
                print_lines(f"  {error}")
        return parse(default)

    def confirm(self, question: str) -> bool:
        if self.yes:
            return True
        if not self.asks:
            raise Failure("there is no terminal to ask on; run `agent-compose init --yes` to write what is shown")
        return click.confirm(printable(question), default=True)

    def offer(self, question: str) -> bool:
        """Ask something that only the user may agree to. `--yes` counts as no."""
        return self.asks and click.confirm(printable(question), default=False)


@dataclass(frozen=True)
class InitContext:
    """What the steps work with."""

    world: World
    dialogue: Dialogue
    roster: Roster
    installed: list[Harness]
    added: list[str] = field(default_factory=list)
    """The servers that this run has put in the inventory."""


def set_up(world: World, yes: bool) -> None:
    context = InitContext(world, Dialogue(yes), current_roster(world), [each for each in harnesses(world) if each.path])
    for step in STEPS:
        step(context)


def _show_findings(context: InitContext) -> None:
    names = ", ".join(each.adapter.name for each in context.installed)
    print_lines(f"Harnesses: {names or 'none found on PATH'}", f"Roles: {', '.join(_allowed_roles(context))}")


def _import_servers(context: InitContext) -> None:
    world = context.world
    path = inventory_path(world)
    shown = abbreviate(world, path)
    exists = world.kind(path) != "absent"
    entries = load_inventory(world, path) if exists else {}
    for name, entry in entries.items():
        roles_of(context.roster, name, entry, path)
    # A project's files can hide or alter a user's server, so look from where there is no project.
    nowhere = world.unrecorded()
    nowhere.cwd = Path("/")
    candidates, problems = discover(nowhere, [each.adapter for each in context.installed])
    say(*problems)

    additions = _ask_about(context, [each for each in candidates if each.found.scope == "user"], entries)
    if additions:
        print_lines("", f"To be added to {shown}:")
        for name, definition in additions.items():
            print_lines(*(f"  {line}" for line in lines_of(name, entry_of(definition, name, path))))
        if not context.dialogue.confirm("Write this?"):
            raise Failure("nothing was written; run `agent-compose init` to start again")
    if additions or not exists:
        with editing(world, path) as definitions:
            for name, definition in additions.items():
                add_server(definitions, name, definition)
    outcome = f"{len(additions)} added" if additions else "nothing new" if exists else "made empty"
    print_lines(f"MCP inventory {shown}: {outcome}")
    context.added.extend(additions)


def _mention_other_servers(context: InitContext) -> None:
    world = context.world
    known = {entry.identity for entry in load_inventory(world, inventory_path(world)).values()}
    candidates, _ = discover(world, [each.adapter for each in context.installed])
    others = {each.found.name for each in candidates if each.found.scope != "user" and each.entry.identity not in known}
    if others:
        print_lines(f"From this project or a plugin, for `agent-compose mcp import NAME`: {', '.join(sorted(others))}")


def _ask_about(context: InitContext, candidates: list[Candidate], entries: dict[str, Entry]) -> dict[str, Definition]:
    """The definitions to add, by name."""
    additions: dict[str, Definition] = {}
    holders: dict[object, str | None] = {entry.identity: name for name, entry in entries.items()}
    tags = {name: entry.scope.roles for name, entry in entries.items()}
    for candidate in candidates:
        own_name, identity = candidate.found.name, candidate.entry.identity
        if identity in holders:
            say(*candidate.caveats)
            if holders[identity] not in (None, own_name):
                print_lines(f"{own_name} of {candidate.harness} is in the inventory as {holders[identity]}")
            continue
        name = candidate.free_name(tags)
        print_lines("", f"{own_name} ({candidate.harness}): {masked_line(candidate.entry)}")
        say(*candidate.caveats)
        if name != own_name:
            print_lines(f"  {own_name} is already another server, so this one becomes {name}")
        # A second definition of a server that the user has limited starts with the same limit.
        default = ", ".join(tags.get(own_name, ())) or "all"
        roles = context.dialogue.ask("  Which roles get it (names, all or none)", default, partial(_roles, context))
        holders[identity] = None if roles is None else name
        if roles is not None:
            tags[name] = roles
            additions[name] = candidate.copy(name, roles)
    return additions


def _roles(context: InitContext, answer: str) -> list[str] | None:
    word = answer.strip().lower()
    return [] if word == "all" else None if word == "none" else slugs_of(context.roster, [answer])


def _try_the_sandbox(context: InitContext) -> None:
    trial = _reported_trial(context.world)
    if (step := trial and apparmor_step(context.world, trial)) and context.dialogue.offer("  Run that now?"):
        subprocess.run(step, shell=True, check=False)  # it prints its own errors, and the trial shows what came of it
        _reported_trial(context.world.unrecorded())


def _reported_trial(world: World) -> Trial | None:
    try:
        trial = try_sandbox(world)
    except Failure as error:
        print_lines(f"Sandbox: {error}")
        return None
    print_lines(f"Sandbox: {trial.summary}", *([f"  fix: {remedy(world, trial)}"] if trial.gaps else []))
    return trial


def _offer_grants(context: InitContext) -> None:
    world = context.world
    try:
        rules = launch_policy(world, remember=False).rules.sandbox
        for grant, signs in needed_grants(world).items():
            if rules.mode == "off" or opened_by(grant, map(str.lower, rules.allow)):
                continue
            print_lines("", f"The sandbox withholds {GRANTS[grant].what}, but {' and '.join(signs)}.")
            _offer(context, grant, "Open that to every seat")
        for dependency in absent_dependencies(world):
            print_lines("", f"{dependency.sign}.")
            _offer(context, dependency.grant, "Let every seat, of any project, read that")
    except BadInput as error:  # such as a lock on the list
        say(f"no grant was added: {error}")


def _offer(context: InitContext, grant: str, question: str) -> None:
    if context.dialogue.offer(f"  {question} from now on ({grant})?"):
        written = edit_scope(context.world, "user", partial(_add_grant, grant))
        print_lines(f"  added to launch.sandbox.allow in {abbreviate(context.world, written.path)}")
        if grant not in launch_policy(context.world.unrecorded(), remember=False).rules.sandbox.allow:
            print_lines("  This checkout's own list leaves it out. Add it there too, and run `agent-compose trust`.")
    else:
        later = "" if context.dialogue.asks else " In a terminal, `init` without --yes offers it for good."
        print_lines(f"  It stays closed. `--allow {shlex.quote(grant)}` opens it for one launch.{later}")


def _add_grant(grant: str, document: Document) -> None:
    granted = table_at(document, "launch", "sandbox").get("allow") or []
    set_value(document, "launch.sandbox.allow", granted if grant in granted else [*granted, grant])


def _offer_wrappers(context: InitContext) -> None:
    """Otherwise a habit, or the `--resume` line that a harness prints, starts it with no sandbox."""
    world, folder = context.world, wrappers.folder_of(context.world)
    found = {
        each.adapter.name: shutil.which(each.adapter.name, path=world.variable("PATH")) for each in context.installed
    }
    bare = [name for name, first in found.items() if first and not wrappers.is_wrapper(world, Path(first))]
    new = [adapter_for(name) for name in bare if not os.path.lexists(folder / name)]
    if new:
        listed = " and ".join(f"`{adapter.name}`" for adapter in new)
        print_lines("", f"Typed by itself, {listed} start{'s' * (len(new) == 1)} with no role and no sandbox.")
        if not context.dialogue.offer("  Start a seat then too, through a wrapper?"):
            later = "" if context.dialogue.asks else " In a terminal, `init` without --yes offers one."
            print_lines(f"  No wrapper was made.{later}")
            return
        role = context.dialogue.ask("  In which role", _usual_role(context), context.roster.role).slug
        for adapter in new:
            source = wrappers.wrapper_source(["launch", role, adapter.name], adapter.upkeep)
            write_file(make_private_directory(folder) / adapter.name, source, 0o755)
            print_lines(
                f"  wrote {abbreviate(world, folder / adapter.name)}; {found[adapter.name]} still starts it bare"
            )
    if bare:
        _put_wrappers_on_path(context)


def _put_wrappers_on_path(context: InitContext) -> None:
    world = context.world
    path, line = wrappers.path_setting(world)
    shown, before = abbreviate(world, path), world.read(path) or b""
    if line.encode() not in before:
        if not context.dialogue.offer(f"  Add the line `{line}` to {shown}?"):
            print_lines(f"  The wrappers work once your shell runs: {line}")
            return
        try:
            write_file(path, before + b"\n" * (before[-1:] not in (b"", b"\n")) + f"{line}\n".encode())
        except OSError as error:  # such as a file that Nix manages
            raise Failure(f"{cause_of(error)}; have your shell run this yourself: {line}") from None
    print_lines(f"  The wrappers work in each new terminal, if nothing later in {shown} comes before them on PATH.")


def _usual_role(context: InitContext) -> str:
    roles = _allowed_roles(context)
    return "engineer" if "engineer" in roles else roles[0]


def _allowed_roles(context: InitContext) -> list[str]:
    return _allowed(context, "roles", list(context.roster.roles), context.roster.slug_for)


def _allowed(context: InitContext, key: str, names: list[str], meaning: Callable[[str], str | None] = str) -> list[str]:
    """Those of the names that policy allows, or all if it allows none."""
    listed = None
    with contextlib.suppress(BadInput):  # a launch reports it
        listed = getattr(launch_policy(context.world, remember=False).rules, key)
    return [name for name in names if listed is None or name in map(meaning, listed)] or names


def _offer_trial(context: InitContext) -> None:
    """It comes after the grants, which a server may need to download itself."""
    if not context.added:
        return
    question = "Try the new servers now, so that the first launch here does not wait for them?"
    if context.dialogue.asks and can_try(context.world) and context.dialogue.confirm(question):
        try:
            print_lines(*(f"  {report_of(each)}" for each in try_servers(context.world.unrecorded(), context.added)))
        except Failure as error:
            say(str(error))
    else:
        print_lines("`agent-compose mcp try` in a repository starts them once, so that its first launch does not wait.")


def _show_launch(context: InitContext) -> None:
    role = _usual_role(context)
    if context.installed:
        harness = _allowed(context, "harnesses", [each.adapter.name for each in context.installed])[0]
        print_lines("", "Start an agent with:", f"  acompose {role} {harness}")
    else:
        names = [each.adapter.name for each in harnesses(context.world)]
        print_lines("", f"Install one of {', '.join(names)}, then start it with:", f"  acompose {role} {names[0]}")


STEPS: tuple[Callable[[InitContext], None], ...] = (
    _show_findings,
    _try_the_sandbox,
    _import_servers,
    _mention_other_servers,
    _offer_grants,
    _offer_trial,
    _offer_wrappers,
    _show_launch,
)
