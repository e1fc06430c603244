"""The identity card that a launch shows. Plain escape sequences, since rich takes longer to import than a launch."""

import textwrap
from collections.abc import Sequence
from typing import Literal

from policies.roles.composition import Identity
from policies.roles.roster import Duty
from supervisor.base.terminal import printable

WIDTH = 78
_CUBE = (0, 95, 135, 175, 215, 255)


def identity_card(
    identity: Identity, harness: str, rows: Sequence[tuple[str, str]], color: Literal["none", "256", "true"]
) -> str:
    """The card, ending in a newline. Rows with no value are left out."""
    accent = _accent(identity.color, color)

    def styled(style: str, text: str) -> str:
        return text if color == "none" else f"\x1b[{style}m{text}\x1b[0m"

    rows = [("personality", ", ".join(identity.personalities)), *rows]
    table = [(printable(label), printable(value)) for label, value in rows if value]
    indent = max((len(label) for label, _ in table), default=0) + 2
    where = " on ".join(filter(None, (identity.role, harness)))
    title = identity.seat_name(harness)
    title = identity.display_name if title == identity.role else title
    lines = [f"{styled(f'1;{accent}', printable(title))}  {styled('2', printable(where))}"]
    lines += _wrapped(printable(identity.purpose), WIDTH - 2)
    for label, value in table:
        for index, part in enumerate(_wrapped(value, max(WIDTH - 2 - indent, 20))):
            lines.append(styled("2", ("" if index else label).ljust(indent)) + part)
    edges = ["╭", *"│" * (len(lines) - 2), "╰"]
    return "".join(f"{styled(accent, edge)} {line}\n" for edge, line in zip(edges, lines, strict=False))


def boundary_row(duties: Sequence[Duty]) -> tuple[str, str]:
    """What the role leaves to others. A boundary that it owns is its job, and here would read as a limit."""
    limits = [duty for duty in duties if duty.side != "own"]
    return "boundaries", ", ".join(duty.boundary.slug + (" (in part)" if duty.scope else "") for duty in limits)


def _wrapped(text: str, width: int) -> list[str]:
    # Names, paths and commands stay whole, so that they can be copied.
    if "agent-compose " in text:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _accent(hex_color: str, color: str) -> str:
    channels = bytes.fromhex(hex_color[1:])
    if color == "true":
        return "38;2;{};{};{}".format(*channels)
    red, green, blue = (min(range(6), key=lambda level: abs(_CUBE[level] - channel)) for channel in channels)
    return f"38;5;{16 + 36 * red + 6 * green + blue}"
