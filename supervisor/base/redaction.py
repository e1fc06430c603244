"""Keeping out of the audit log what was typed or written in the wrong place, such as a prompt in place of a role.

A message quotes the value that it rejects. The user needs to read that, and nobody else does.
"""

import re

from supervisor.base.secrets import has_secret_shape, without_logins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LEFT_OUT = "..."
# As `repr` spells it. An apostrophe follows a letter, and a reason that was cut short lacks the last quote.
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|(?!\1).)*)(?:\1|\Z)""", re.DOTALL)
# Only ASCII, since some languages write a whole prompt without a space.
_NAME = re.compile(r"[\w.:/~*$@+-]{0,255}", re.ASCII)


def is_name(text: str) -> bool:
    """Whether it is one word, such as a role, a host or a path, and does not look like a secret."""
    return bool(_NAME.fullmatch(text)) and not has_secret_shape("", text)


def without_values(reason: str) -> str:
    return without_logins(_QUOTED.sub(lambda found: found[0] if is_name(found[2]) else f"'{LEFT_OUT}'", reason))


def redacted(body: "Any") -> "Any":
    """A record, or the body of one, whose reasons quote only names."""
    kept = dict(body)
    if reason := kept.get("reason"):
        kept["reason"] = without_values(reason)
    if "steps" in kept:
        kept["steps"] = [redacted(step) for step in kept["steps"]]
    if kept.get("action") == "refused" and not is_name(grant := kept["grant"]):
        kept["grant"], kept["reason"] = LEFT_OUT, kept.get("reason", "").replace(grant, LEFT_OUT)
    return kept
