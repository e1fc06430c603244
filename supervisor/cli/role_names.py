"""The roles' names, for tab completion. They are stored like a plan, since loading a roster is noticeably slow."""

from typing import TYPE_CHECKING

from policies.errors import Failure
from supervisor.base import plans
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_QUESTION = ["role names"]


def role_purposes() -> dict[str, str]:
    """Each role's purpose, by its name. Empty if the roster cannot be read."""
    world = Recorder.of_caller()
    text = plans.stored_answer(_QUESTION, world.env) or _read_and_store(world)
    return dict(line.partition(" ")[::2] for line in text.splitlines())


def roles_starting(typed: str) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    return [CompletionItem(name, help=text) for name, text in role_purposes().items() if name.startswith(typed)]


def _read_and_store(world: Recorder) -> str:
    from supervisor.planner.plan_cache import store_answer
    from supervisor.roles.roster import current_roster

    try:
        roles = current_roster(world).roles
    except (Failure, OSError):
        return ""
    text = "\n".join(" ".join([slug, *role.purpose.split()]) for slug, role in roles.items())
    store_answer(world, _QUESTION, text)
    return text
