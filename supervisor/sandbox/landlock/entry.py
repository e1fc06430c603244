"""Restricting this process with Landlock."""

from supervisor.base import kernel
from supervisor.sandbox.entry import Sandbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from supervisor.base.plans import Spec

    class Details(TypedDict):
        handled: int
        rules: dict[str, int]
        """The rights beneath each path."""
        write: int
        scoped: int
        seccomp: bytes


class Entry(Sandbox):
    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        details: Details = spec["details"]
        beneath = tuple(f"{path}/" for path in writable)
        rules = {path: rights for path, rights in details["rules"].items() if not path.startswith(beneath)}
        return {**spec, "details": {**details, "rules": rules | dict.fromkeys(added, details["write"])}}

    def enter(self) -> list[int]:
        details: Details = self.spec["details"]
        descriptors = super().enter()
        kernel.give_up_privileges()
        kernel.install_filter(details["seccomp"])
        rules = details["rules"].items()
        kernel.landlock(details["handled"], details["scoped"], [*rules, (self.seat_directory, details["write"])])
        return descriptors
