"""The arguments with which a child's agent takes up its conversation again."""

from harness_adapters import PUBLISHING, adapter_for
from policies.errors import Failure
from supervisor.dispatch.child_files import Child, ChildFolder
from supervisor.dispatch.outcome import turns_of


def can_follow_up(agent: str, resume: list[str]) -> bool:
    return bool(resume) or agent in PUBLISHING


def follow_up_arguments(state: str, child: Child, args: list[str], resume: list[str]) -> list[str]:
    """`resume` is what the agent's row adds for this, if anything."""
    turns = [each for each in turns_of(state, child) if each["pid"]]
    if ChildFolder(state, child["id"]).task.exists():  # it left the queue without starting
        return args
    if not turns:
        raise Failure(f"{child['name']} never got its task, so it has no conversation; dispatch it again")
    if resume:
        return [*args, *resume]
    known = [each["conversation"] for each in turns if each["conversation"]]
    # The id comes from a file that the child can write, and it must not become a flag.
    conversation = next((each for each in reversed(known) if each[0].isalnum() and each.isprintable()), None)
    changed = adapter_for(child["agent"]).follow_up(args, conversation) if conversation else None
    if changed is None:
        raise Failure(f"{child['name']} has no conversation that {child['agent']} can take up; dispatch it again")
    return changed
