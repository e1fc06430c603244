"""What every back end does to confine this very process, so that the hand-off stays a true exec."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Spec

# Where an installed program keeps its own files.
_BESIDE_BIN = ("lib", "lib64", "libexec", "share", "include")


class Sandbox:
    """One entry into a sandbox. The methods are called in their order here."""

    def __init__(self, spec: "Spec", programs: list[str]) -> None:
        """`programs` are the directories on PATH and then the harness. Nothing outside the sandbox changes yet."""
        self.spec = spec
        self.shown = _in_private_places(programs)
        self.locks: list[int] = []
        self.configs: dict[int, bytes] = {}
        self.seat_directory = ""

    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        """`spec` with the `added` directories writable too. It opens nothing by a name beneath a `writable` one."""
        raise NotImplementedError

    def prepare(self, seat_directory: str) -> None:
        """Make what the keeper will have to remove. It starts after this."""
        os.makedirs(f"{seat_directory}/tmp", 0o700)
        self.seat_directory = os.path.realpath(seat_directory)

    def enter(self) -> list[int]:
        """Returns what the keeper needs: the seat's directory, then any namespace and listening sockets."""
        return [os.open(self.seat_directory, os.O_RDONLY)]

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        """Make the last changes to what is about to be executed."""
        env["TMPDIR"] = f"{self.seat_directory}/tmp"
        return path, argv


def plain_spec(backend: str, details: object) -> "Spec":
    """For a back end with no namespaces, which leaves the keeper nothing to restore or serve."""
    return {
        "backend": backend,
        "has_namespaces": False,
        "protections": [],
        "ports": [],
        "fixed": [],
        "details": details,
    }


def sandbox_for(spec: "Spec") -> type[Sandbox]:
    """The class `Entry` of the back end that made `spec`."""
    module = f"{__package__}.{spec['backend']}.entry"
    __import__(module)
    entry: type[Sandbox] = sys.modules[module].Entry
    return entry


def _in_private_places(programs: list[str]) -> list[str]:
    """Directories of programs stay visible wherever they are. The last of `programs` is the harness itself."""
    places = programs[:-1]
    if programs:
        before, packages, _ = os.path.realpath(programs[-1]).partition("/node_modules/")
        places.append(before + packages if packages else before.rpartition("/")[0])
    shown = [os.path.normpath(path) for path in places if path.startswith(("/tmp/", "/run/"))]
    # Never through a link, which a seat may have made if the directory is in its workspace.
    beside = [f"{path[:-4]}/{name}" for path in shown if path.endswith("/bin") for name in _BESIDE_BIN]
    shown += [path for path in beside if os.path.isdir(path) and not os.path.islink(path)]
    return [path for path in dict.fromkeys(shown) if path.count("/") > (3 if path.startswith("/run/") else 1)]
