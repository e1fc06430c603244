"""Showing each proposal on the user's terminal, and writing exactly what they approved."""

import os
import termios
from collections.abc import Sequence

import click

from policies.errors import Failure, cause_of
from policies.world import abbreviate
from supervisor.base.terminal import color_depth
from supervisor.config import inbox
from supervisor.config.inbox import StoredProposal
from supervisor.config.preview import diff_lines, preview, visible
from supervisor.config.writes import Rewrite, file_lock
from supervisor.output import print_lines
from supervisor.storage.atomic import write_file
from supervisor.storage.recorder import Recorder

_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_ANSWERS = {"y": "yes", "yes": "yes", "n": "no", "no": "no", "l": "later", "later": "later"}


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def review(world: Recorder, entries: Sequence[StoredProposal]) -> None:
    for number, entry in enumerate(entries, 1):
        role = f"the {entry.seat.role} seat" if entry.seat else "an agent without a sandbox"
        print_lines("", f"Proposal {number} of {len(entries)}, from {role} in {abbreviate(world, entry.directory)}")
        print_lines(f"Its reason: {visible(entry.proposal.reason)}")
        try:
            while not _decide(Recorder(world.env, entry.directory), entry):
                print_lines("The file has changed since that diff. This is the diff now:")
        except (Failure, OSError) as error:
            print_lines(f"It cannot be applied: {cause_of(error)}")
            if _ask("Keep it for later?", "yes, no", "yes") == "no":
                with inbox.locked(world):
                    inbox.decide(world, entry, "failed", cause_of(error))


def _decide(world: Recorder, entry: StoredProposal) -> bool:
    """Ask about one proposal and act on the answer. Returns False if the file changed while the user was reading."""
    if world.kind(entry.directory) != "directory":
        raise Failure(f"{entry.directory} is gone")
    shown = preview(world, entry.proposal)
    target = world.resolve(shown.path)
    answer = _show_and_ask(world, entry, shown) if shown.changed else "yes"
    if answer == "later":
        return True
    with inbox.locked(world):
        if entry not in inbox.pending(world):
            print_lines("Another review has already decided it")
        elif answer == "no":
            inbox.decide(world, entry, "rejected")
            print_lines("Rejected")
        else:
            with file_lock(world, shown.path):
                if preview(world, entry.proposal) != shown or world.resolve(shown.path) != target:
                    return False
                if shown.changed:
                    write_file(target, shown.text)
            inbox.decide(world, entry, "applied")
            print_lines(f"{'Written to' if shown.changed else 'Already in'} {abbreviate(world, shown.path)}")
    return True


def _show_and_ask(world: Recorder, entry: StoredProposal, rewrite: Rewrite) -> str:
    lines = diff_lines(world, rewrite)
    for line in lines:
        click.secho(line, fg=_COLORS.get(line[0]), color=color_depth(world.env) != "none")
    worktrees = entry.proposal.values.get("worktrees")
    if isinstance(worktrees, dict) and "setup" in worktrees:
        consequence = {
            "workspace": "run only after agent-compose trust, which this approval is not",
            "user": "in your own file run in every new worktree without further approval",
        }
        print_lines(f"Set-up commands {consequence[entry.proposal.scope]}.")
    added, removed = (sum(line[0] == sign for line in lines[2:]) for sign in "+-")
    return _ask(f"Write this to {abbreviate(world, rewrite.path)} (+{added} -{removed})?", "yes, no, later", "later")


def _ask(question: str, choices: str, default: str) -> str:
    while True:
        # What was typed before the question, or what a seat made the terminal send, answers nothing.
        termios.tcflush(0, termios.TCIFLUSH)
        answer = _ANSWERS.get(click.prompt(f"{visible(question)} ({choices})", default=default).strip().lower())
        if answer:
            return answer
