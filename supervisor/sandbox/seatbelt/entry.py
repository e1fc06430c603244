"""Starting the harness through `sandbox-exec`, which confines itself and then executes it."""

import os

from supervisor.base import macos
from supervisor.sandbox.entry import Sandbox
from supervisor.sandbox.seatbelt.language import change, quoted, stays_put

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from supervisor.base.plans import Spec

    class Details(TypedDict):
        """The profile is `rules`, what only the hand-off knows, and then `last`."""

        rules: list[str]
        last: list[str]
        user_directories: tuple[str, str]
        proxy_port: int | None
        """The port that the plan's variables name. The real one is any that is free."""


# Its name makes it litter to `saved_files`.
_CACHE = ".tmp-cache"


class Entry(Sandbox):
    _proxy_port = 0

    @staticmethod
    def widened(spec: "Spec", writable: list[str], added: list[str]) -> "Spec":
        details: Details = spec["details"]
        rules = [line for path in added for line in change(path, "closed", "write")]
        last = [line for path in added for line in stays_put(path)]
        return {**spec, "details": {**details, "rules": details["rules"] + rules, "last": last + details["last"]}}

    def prepare(self, seat_directory: str) -> None:
        super().prepare(seat_directory)
        os.mkdir(f"{self.seat_directory}/tmp/{_CACHE}")
        for link, target in _links(self.spec, self.seat_directory).items():
            os.symlink(target, link)

    @staticmethod
    def clean_up(spec: "Spec", seat_directory: str) -> None:
        for link, target in _links(spec, os.path.realpath(seat_directory)).items():
            if os.path.islink(link) and os.readlink(link) == target:
                os.unlink(link)

    def enter(self) -> list[int]:
        if self.spec["details"]["proxy_port"] is None:
            return super().enter()
        from supervisor.base.stand_ins import listen_on_loopback

        self._proxy_port, listener = listen_on_loopback()
        return [*super().enter(), listener]

    def command(self, path: str, argv: list[str], env: dict[str, str]) -> tuple[str, list[str]]:
        path, argv = super().command(path, argv, env)
        details: Details = self.widened(self.spec, [], [self.seat_directory])["details"]
        own = [f"(allow file-read* file-write* file-ioctl (literal {quoted(name)}))" for name in _terminals()]
        if details["proxy_port"] is not None:
            own.append(f'(allow network-outbound (remote ip "localhost:{self._proxy_port}"))')
            _move_proxy(env, details["proxy_port"], self._proxy_port)
        name = _link_name(self.seat_directory)
        env |= {"TMPDIR": f"/tmp/{name}", "TMPPREFIX": f"/tmp/{name}/zsh", "DIRHELPER_USER_DIR_SUFFIX": name}
        env["CLAUDE_CODE_TMPDIR"] = env["TMPDIR"]  # on macOS it ignores TMPDIR, also when a seat's shell starts it
        profile = "\n".join([*details["rules"], *own, *details["last"]])
        # The first word is a full path too, since an MCP server is started by it, with a PATH that a seat can add to.
        return macos.SANDBOX_EXEC, [macos.SANDBOX_EXEC, "-p", profile, "--", path, *argv[1:]]


def _link_name(seat_directory: str) -> str:
    return f"acompose-{os.path.basename(seat_directory)}"


def _links(spec: "Spec", seat_directory: str) -> dict[str, str]:
    """The ways to the seat's temporary directory. Seatbelt judges a path by where it leads.

    The one in /tmp is short, since a socket's path holds 104 bytes. Apple's libraries go by the other two, which
    DIRHELPER_USER_DIR_SUFFIX names, so the user's own `T` and `C` can stay closed.
    """
    name, target = _link_name(seat_directory), f"{seat_directory}/tmp"
    temporary, cache = spec["details"]["user_directories"]
    return {f"/tmp/{name}": target, f"{temporary}/{name}": target, f"{cache}/{name}": f"{target}/{_CACHE}"}


def _terminals() -> list[str]:
    """The seat's own. Any other would take the seat's text, and give it what the user types there."""
    return sorted({os.ttyname(stream) for stream in range(3) if os.isatty(stream)})


def _move_proxy(env: dict[str, str], planned: int, real: int) -> None:
    for name, value in env.items():
        if name.upper().endswith("_PROXY") and value == f"http://127.0.0.1:{planned}":
            env[name] = f"http://127.0.0.1:{real}"
        elif name.endswith("_OPTS"):
            env[name] = value.replace(f".proxyPort={planned} ", f".proxyPort={real} ")
