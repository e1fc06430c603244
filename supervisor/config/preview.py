"""What a proposal would do to its file as that is now, and the diff that shows it."""

import difflib
import re

from policies.config.proposal import Proposal, apply_proposal
from policies.errors import BadInput
from policies.world import World, abbreviate
from supervisor.config.files import readable_config_files
from supervisor.config.writes import Rewrite, rewrite_of

# Python calls these printable, and they draw nothing: joiners, fillers, variation selectors and blank Braille.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def preview(world: World, proposal: Proposal) -> Rewrite:
    found = readable_config_files(world)
    file = found.of(proposal.scope)
    # Through a link, a seat or a clone could have the approved text written to any of the user's files.
    if proposal.scope == "workspace" and not world.resolve(file.path).is_relative_to(world.resolve(file.directory)):
        raise BadInput(f"{file.path} is a link out of the workspace; change it with agent-compose config edit")
    return rewrite_of(world, proposal.scope, lambda document: apply_proposal(proposal, found.layers(), document))


def diff_lines(world: World, rewrite: Rewrite) -> list[str]:
    name = abbreviate(world, world.resolve(rewrite.path))
    before, after = (_lines(text) for text in (rewrite.original, rewrite.text))
    lines = difflib.unified_diff(before, after, name if before else "/dev/null", name, lineterm="")
    return [visible(line) for line in lines]


def _lines(text: str) -> list[str]:
    """Split at newlines only. `splitlines` would let a separator inside a value pass for a line of the file."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def visible(text: str) -> str:
    """Spell out what a terminal would obey or not show: later seats read it all the same."""
    return "".join(each if _shows(each) else each.encode("unicode_escape").decode() for each in text)


def _shows(character: str) -> bool:
    return character == "\t" or (character.isprintable() and not _BLANK.match(character))
