"""Starting the harness through `sandbox-exec`, which confines itself and then executes it."""

import os

from supervisor.base import macos
from supervisor.sandbox.entry import Sandbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Spec

SEAT_PARAMETER = "SEAT"


class Entry(Sandbox):
    """The spec's details are the profile."""

    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        rules = [f"\n(allow file-read-data file-write* (subpath {quoted(path)}))" for path in added]
        return {**spec, "details": spec["details"] + "".join(rules)}

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        path, argv = super().command(path, argv, env)
        confine = ["sandbox-exec", "-D", f"{SEAT_PARAMETER}={self.seat_directory}", "-p", self.spec["details"]]
        return macos.SANDBOX_EXEC, [*confine, os.path.abspath(path), *argv[1:]]


def quoted(path: object) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
