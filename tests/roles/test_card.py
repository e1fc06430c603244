import re

import pytest

from policies.roles.composition import Identity
from supervisor.roles.card import WIDTH, identity_card

WREN = Identity("scribe", "Scribe", "Keep the docs true.", "Wren", {}, "#4fa3c7", personalities=("calm",))


def test_the_plain_card():
    card = identity_card(WREN, "claude", [("mcp", "wiki"), ("withheld", "")], "none")

    assert (
        card == "╭ Wren (Scribe)  scribe on claude\n│ Keep the docs true.\n│ personality  calm\n╰ mcp          wiki\n"
    )


@pytest.mark.parametrize(("color", "code"), [("true", "38;2;79;163;199"), ("256", "38;5;74")])
def test_colour_adds_nothing_but_colour(color, code):
    card = identity_card(WREN, "claude", [], color)

    assert code in card
    assert re.sub(r"\x1b\[[\d;]*m", "", card) == identity_card(WREN, "claude", [], "none")


def test_text_is_wrapped_and_cannot_drive_the_terminal():
    card = identity_card(WREN, "claude", [("a\x1b[2J", "\x1b]0;x\x07 " + "some-skill, " * 30)], "none")

    assert all(line.isprintable() and len(line) <= WIDTH for line in card.splitlines())
    assert card.count("some-skill") == 30
