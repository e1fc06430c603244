"""Confining this very process, so that the hand-off stays a true exec."""

import os

from policies.errors import Failure, cause_of
from supervisor.base.system import reap, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Required, TypedDict

    from supervisor.sandbox.bubblewrap.mounts import Protection

    class Spec(TypedDict, total=False):
        backend: Required[str]
        base: list[str]
        tree: list[str]
        nested: bool
        protections: list[Protection]
        ports: list[int]
        handled: int
        hidden: str
        """Every hidden path, each after a NUL and before a slash."""
        read: int
        write: int
        rules: list[tuple[str, int]]
        scoped: int
        seccomp: bytes
        profile: str


# Where an installed program keeps its own files.
_BESIDE_BIN = ("lib", "lib64", "libexec", "share", "include")


class Sandbox:
    """Making one starts bubblewrap, which changes nothing outside itself. So a launch can do it while it checks."""

    def __init__(self, spec: "Spec", programs: list[str]) -> None:
        self.spec = spec
        self.locks: list[int] = []
        self.configs: dict[int, bytes] = {}
        self.seat_directory = ""
        self._holder = None
        self._namespaces: list[int] = []
        self._absent: set[str] = set()
        self._shown = _in_private_places(programs)
        if "base" in spec:
            shown = [word for path in self._shown for word in ("--ro-bind-try", path, path)]
            self._holder = _Holder(spec["base"], [*shown, *spec["tree"]])

    def abandon(self) -> None:
        if self._holder:
            self._holder.release()
            reap(self._holder.pid)

    def prepare(self, seat_directory: str) -> None:
        """What has to happen before the keeper starts, because the keeper undoes it."""
        if self._holder:
            from supervisor.sandbox.bubblewrap import mounts

            self.locks = mounts.hold_placeholders(self.spec["protections"])
            self.configs = mounts.configs_to_copy(self.spec["protections"])
            self.seat_directory = mounts.SEAT_DIRECTORY
        else:
            os.makedirs(f"{seat_directory}/tmp", 0o700)
            self.seat_directory = os.path.realpath(seat_directory)

    def wait_until_built(self) -> None:
        if self._holder and not self._namespaces:
            from supervisor.base import kernel
            from supervisor.sandbox.bubblewrap import mounts

            # All that can be done from outside, since bubblewrap is still at work.
            mounts.make_placeholders(self.spec["protections"])
            self._absent = mounts.absent(self.spec["protections"])
            kernel.install_filter(self.spec["seccomp"])
            self._namespaces = self._holder.namespaces()

    def enter(self) -> list[int]:
        """Returns what the keeper needs: the seat's directory, then any namespace and listening sockets."""
        if "profile" in self.spec:
            return [os.open(self.seat_directory, os.O_RDONLY)]
        from supervisor.base import kernel

        descriptors = self._enter_namespaces() if self._holder else []
        descriptors.insert(0, os.open(self.seat_directory, os.O_RDONLY))
        kernel.give_up_privileges()
        if "rules" in self.spec:
            kernel.install_filter(self.spec["seccomp"])
            readable = [(path, self.spec["read"]) for path in self._shown if f"\0{path}/" not in self.spec["hidden"]]
            rules = [*self.spec["rules"], *readable, (self.seat_directory, self.spec["write"])]
            kernel.landlock(self.spec["handled"], self.spec["scoped"], rules)
        elif self.spec["scoped"]:
            kernel.landlock(0, self.spec["scoped"], [])
        return descriptors

    def _enter_namespaces(self) -> list[int]:
        from supervisor.base import kernel
        from supervisor.sandbox.bubblewrap import mounts

        protections, cwd = self.spec["protections"], os.getcwd()
        self.wait_until_built()
        user, mount, network = self._namespaces
        owner = mounts.join(mount)
        if not self.spec["nested"]:  # a nested seat must get what the keeper restores in its parent
            mounts.cut_off_from_the_host()
        if self.spec["ports"]:
            kernel.call("setns", network, kernel.CLONE_NEWNET)
        mounts.furnish(self.configs)
        mounts.protect(protections, self._absent)
        mounts.share_with_nested_sandboxes()
        listeners = [_listen(port) for port in self.spec["ports"]]
        # bubblewrap gives an ordinary user their own uid back in a second namespace.
        if not os.path.sameopenfile(owner, user):
            kernel.call("setns", user, kernel.CLONE_NEWUSER)
        os.chdir(cwd)
        for descriptor in (owner, user, network):
            os.close(descriptor)
        return [mount, *listeners]

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        """The last changes before exec."""
        env["TMPDIR"] = "/tmp" if self._holder else f"{self.seat_directory}/tmp"
        if self._holder:
            reap(self._holder.pid)
        if "profile" not in self.spec:
            return path, argv
        confine = ["sandbox-exec", "-D", f"SEAT={self.seat_directory}", "-p", self.spec["profile"]]
        return "/usr/bin/sandbox-exec", [*confine, os.path.abspath(path), *argv[1:]]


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


def _listen(port: int) -> int:
    from supervisor.base.cpython import socket

    listener = socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(socket.SOMAXCONN)  # connections wait here while the proxy is full or starting
    return listener.detach()


class _Holder:
    """bubblewrap running `cat`, which holds the namespaces open until we have joined them."""

    def __init__(self, base: list[str], rest: list[str]) -> None:
        stdin, self._ask = os.pipe()
        self._answers, stdout = os.pipe()
        try:
            # bubblewrap closes its info descriptor, so that one cannot be stdout itself.
            # It also gets a reader of its own: if ours went first, SIGPIPE would leave its child waiting for ever.
            streams = [(self._answers, stdout + 4), (stdin, 0), (stdout, 1), (stdout, 2), (stdout, 3)]
            actions = [(os.POSIX_SPAWN_DUP2, *stream) for stream in streams]
            self.pid = os.posix_spawn(base[0], [*base, "--info-fd", "3", *rest], {}, file_actions=actions)
            os.write(self._ask, b"\0")
        except OSError as error:
            raise Failure(f"cannot run {base[0]}: {error.strerror}") from None
        finally:
            os.close(stdin)
            os.close(stdout)

    def namespaces(self) -> list[int]:
        """Wait until `cat` echoes, which means that the tree is complete."""
        said = b""
        while not said.endswith(b"\0"):
            more = os.read(self._answers, 4096)
            if not more:
                raise Failure(os.fsdecode(said.rpartition(b"}")[2].strip()) or "bwrap ended without a word")
            said += more
        pid = int(said.partition(b'"child-pid":')[2].split(b",")[0].split()[0])
        found = [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "mnt", "net")]
        self.release()
        return found

    def release(self) -> None:
        if self._ask != -1:
            os.close(self._ask)
            os.close(self._answers)
            self._ask = -1


def try_out(spec: "Spec") -> None:
    """The whole life of a process that confines itself for real. It prints a NUL if it could, else the cause."""
    try:
        sandbox = Sandbox(spec, [])
        sandbox.prepare("")
        sandbox.enter()
        sandbox.abandon()
        os.write(1, b"\0")
    except (Failure, OSError) as error:
        write_all(1, os.fsencode(cause_of(error)))
    os._exit(0)
