"""Starting bubblewrap, joining its namespaces and adding the pins and hides."""

import os

from policies.errors import Failure, cause_of
from supervisor.base import kernel
from supervisor.base.system import reap, write_all
from supervisor.sandbox.bubblewrap import mounts
from supervisor.sandbox.bubblewrap.tree import NoOverlay, Tree
from supervisor.sandbox.entry import Sandbox
from supervisor.sandbox.layers import join_layer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from supervisor.base.plans import Protection, Spec
    from supervisor.sandbox.bubblewrap.tree import Mount
    from supervisor.sandbox.layers import Overlay

    class Details(TypedDict):
        arguments: list[str]
        """bubblewrap, and what it is to do."""
        holder: str
        mounts: list[Mount]
        overlays: list[Overlay]
        settings: str
        git_directories: list[str]
        placeholders: tuple[Protection, ...]
        nested: bool
        scoped: int
        seccomp: bytes


class Entry(Sandbox):
    def __init__(self, spec: "Spec") -> None:
        super().__init__(spec)
        self._details: Details = spec["details"]
        self.start_bubblewrap()

    def start_bubblewrap(self) -> None:
        self._holder = Holder(self._details["arguments"], ["--chdir", "/", "--", self._details["holder"]])

    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        # Last, as an earlier mount may cover a directory above one of them.
        more = [{"kind": "write", "path": path, "source": path} for path in map(os.path.realpath, added)]
        return {**spec, "details": {**spec["details"], "mounts": [*spec["details"]["mounts"], *more]}}

    @classmethod
    def with_temporary_files(cls, spec: "Spec", directory: str) -> "Spec":
        shared = {"kind": "write", "path": "/tmp", "source": directory}
        changed = [shared if each["path"] == "/tmp" else each for each in spec["details"]["mounts"]]
        return {**spec, "details": {**spec["details"], "mounts": changed}}

    def prepare(self, seat_directory: str) -> None:
        details, layer, uppers = self._details, self.spec["layer"] or "", ""
        self.locks = mounts.hold_placeholders([*self.spec["protections"], *details["placeholders"]])
        self.seat_directory = mounts.SEAT_DIRECTORY
        scratch = _in_parents_tmp(seat_directory) if details["nested"] else os.path.realpath(seat_directory)
        if layer:
            uppers, held = join_layer(
                layer, scratch, details["overlays"], details["settings"], details["git_directories"]
            )
            self.locks.append(held)
        self._tree = Tree(layer, uppers, details["settings"], scratch)

    def enter(self) -> list[int]:
        # First all that can be done from outside, since bubblewrap is still at work.
        mounts.make_placeholders([*self.spec["protections"], *self._details["placeholders"]])
        absent = mounts.absent(self.spec["protections"])
        kernel.install_filter(self._details["seccomp"])
        cwd, (user, mount, network) = os.getcwd(), self._holder.namespaces()
        owner = mounts.join(mount)
        if not self._details["nested"]:  # a nested seat must get what the keeper restores in its parent
            mounts.cut_off_from_the_host()
        if self.spec["ports"]:
            kernel.call("setns", network, kernel.CLONE_NEWNET)
        hidden = self._tree.build(self._details["mounts"], self._details["overlays"])
        self._tree.protect(self.spec["protections"], absent | hidden)
        mounts.share_with_nested_sandboxes()
        listeners = [_listen(port) for port in self.spec["ports"]]
        # bubblewrap gives an ordinary user their own uid back in a second namespace.
        if not os.path.sameopenfile(owner, user):
            kernel.call("setns", user, kernel.CLONE_NEWUSER)
        os.chdir(cwd)
        for descriptor in (owner, user, network):
            os.close(descriptor)
        descriptors = [*super().enter(), mount, *listeners]
        kernel.give_up_privileges()
        if self._details["scoped"]:
            kernel.landlock(0, self._details["scoped"], [])
        return descriptors

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        env["TMPDIR"] = "/tmp"
        _make_room_for_tmux(env.get("TMUX", ""))
        reap(self._holder.pid)
        return path, argv


def _make_room_for_tmux(address: str) -> None:
    """Let a seat that was launched in tmux start a server of its own.

    tmux then uses the socket in `$TMUX`, whose directory is absent here and which it does not make. Harnesses need
    that variable to draw properly, so it stays.
    """
    if address.startswith("/"):
        try:
            os.makedirs(os.path.dirname(address.partition(",")[0]), 0o700)
        except OSError:
            return  # it is there, or in a place that the seat cannot write


def _in_parents_tmp(seat_directory: str) -> str:
    """Where a nested seat's temporary files are kept, since it cannot write our state. Empty if there is no place."""
    from supervisor.base.mount_table import mount_table

    for place in (mount["place"] for mount in mount_table()):
        if "/seats/" in place and os.path.isdir(place) and os.path.samefile(place, "/tmp"):
            return f"{place}/{os.path.basename(seat_directory)}"
    return ""


def _listen(port: int) -> int:
    from supervisor.base.cpython import socket

    listener = socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(socket.SOMAXCONN)  # connections wait here while the proxy is full or starting
    return listener.detach()


class Holder:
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
        os.close(self._ask)
        os.close(self._answers)


def try_out(spec: "Spec") -> None:
    """Confine this process for real and end it. It prints what failed, and then a NUL if only the overlay did."""
    import errno

    try:
        sandbox = Entry(spec)
        sandbox.prepare(f"{spec['layer']}/trial")
        sandbox.enter()
        sandbox.command("", [], {})
        os.write(1, b"\0")
    except (Failure, OSError) as error:
        cause = "it needs Linux 5.12" if getattr(error, "errno", None) == errno.ENOSYS else cause_of(error)
        write_all(1, os.fsencode(cause) + b"\0" * isinstance(error, NoOverlay))
    os._exit(0)
