"""Asking before a seat gets a workspace that is too wide. The answer is kept in our state, which no seat can write."""

import os

from supervisor.base import terminal
from supervisor.base.system import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Question


def objection_to(question: "Question", env: dict[str, str]) -> str | None:
    """Why the launch must not go on, or None once the user has said yes. It is no pause, so `--no-pause` asks too."""
    if os.path.exists(question["answer"]):
        return None
    # A dispatched child has a terminal, but nobody is watching it.
    if env.get("AGENT_COMPOSE_DISPATCHED") or not (os.isatty(0) and os.isatty(1)):
        return f"{question['cause']}, and there is no terminal to ask on; {question['remedy']}"
    terminal.write(1, f"{terminal.printable(question['cause'])}.\n{question['text']} [y/N] ")
    if terminal.read_line().strip().lower() not in (b"y", b"yes"):
        return f"{question['cause']}; start in one project's own directory"
    os.makedirs(os.path.dirname(question["answer"]), 0o700, exist_ok=True)
    with open(question["answer"], "wb") as file:
        file.write(encode(f"{question['cause']}\n"))  # for whoever looks for the answer to withdraw
    return None
