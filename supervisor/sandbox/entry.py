"""What every back end does to confine this very process, so that the hand-off stays a true exec."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Spec


class Sandbox:
    """One entry into a sandbox. The methods are called in their order here."""

    def __init__(self, spec: "Spec") -> None:
        """Nothing outside the sandbox changes yet."""
        self.spec = spec
        self.locks: list[int] = []
        self.seat_directory = ""

    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        """`spec` with the `added` directories writable too. It opens nothing by a name beneath a `writable` one."""
        raise NotImplementedError

    @classmethod
    def with_temporary_files(cls, spec: "Spec", directory: str) -> "Spec":
        """`spec`, changed so that the files in a seat's temporary `directory` have the paths that they have there."""
        return cls.widened(spec, [], [directory])

    def prepare(self, seat_directory: str) -> None:
        """Make what the keeper will have to remove. It starts after this."""
        os.makedirs(f"{seat_directory}/tmp", 0o700)
        self.seat_directory = os.path.realpath(seat_directory)

    @staticmethod
    def clean_up(spec: "Spec", seat_directory: str) -> None:
        """For the keeper: remove what `prepare` made outside the seat's directory."""

    def enter(self) -> list[int]:
        """Returns what the keeper needs: the seat's directory, then any namespace and listening sockets."""
        return [os.open(self.seat_directory, os.O_RDONLY)]

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        """Make the last changes to what is about to be executed."""
        env["TMPDIR"] = f"{self.seat_directory}/tmp"
        env["TMPPREFIX"] = f"{env['TMPDIR']}/zsh"  # zsh keeps here-documents in /tmp, whatever TMPDIR says
        return path, argv


def plain_spec(backend: str, details: object) -> "Spec":
    """For a back end with no namespaces, which leaves the keeper nothing to restore or serve."""
    return {
        "backend": backend,
        "has_namespaces": False,
        "protections": [],
        "ports": [],
        "fixed": [],
        "layer": None,
        "details": details,
    }


def sandbox_for(spec: "Spec") -> type[Sandbox]:
    """The class `Entry` of the back end that made `spec`."""
    module = f"{__package__}.{spec['backend']}.entry"
    __import__(module)
    entry: type[Sandbox] = sys.modules[module].Entry
    return entry
