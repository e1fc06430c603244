"""Stand-ins for a grant that a running seat is given. It keeps its variables, so it gets a script that sets them."""

import contextlib
import os
import shlex
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import trio

from policies.errors import Failure, cause_of
from supervisor.base import channel, stand_ins
from supervisor.base.environment import LAUNCH_ID, seat_directory, state_of
from supervisor.base.keeper_client import control_path, token_script_name
from supervisor.base.seat_state import SeatState
from supervisor.keeper.grants import late_gh
from supervisor.keeper.seat_authority import take_authority
from supervisor.sandbox.bubblewrap.mounts import SEAT_DIRECTORY
from supervisor.storage.atomic import replace_entry

if TYPE_CHECKING:
    from supervisor.keeper.proxy.server import Proxy


class LateTokens:
    def __init__(
        self, seat: SeatState, directory: int | None, proxy: "Callable[[], Proxy]", accept: Callable[..., None]
    ) -> None:
        """`directory` is the seat's own. `accept` serves a listening socket with a handler."""
        self._seat, self._directory, self._proxy, self._accept = seat, directory, proxy, accept
        self._serves_gh = False
        self._grants: set[str] = set()

    async def prepare(self, reach: Mapping[str, Any]) -> None:
        """Make the tokens of `reach` work that the launch did not have."""
        env, launched = self._seat["env"], (self._seat["plan"]["reach"] or {}).get("tokens", {})
        tokens = stand_ins.usable(reach.get("tokens", {}), env)
        self._grants = {token["grant"] for stand_in, token in tokens.items() if stand_in not in launched} - {""}
        try:
            if self._grants:
                await self._open_access(reach)
                self._write_scripts(reach)
        except OSError as error:
            raise Failure(f"its stand-ins cannot be set up: {cause_of(error)}; launch again with the grant") from None

    def script_for(self, grant: str) -> str:
        """Its path in the seat, if the grant needs one."""
        return f"{self._place()}/{token_script_name(grant)}" if grant in self._grants else ""

    async def _open_access(self, reach: Mapping[str, Any]) -> None:
        seat = self._seat
        if "token_access" in seat:
            return
        parent = seat["invocation"].get("parent")
        owner = seat["env"][LAUNCH_ID] if parent and parent["inside"] else seat["launch_id"]
        # A service that has been started again finds the one that it took before.
        if owner == seat["launch_id"] and not os.path.exists(control_path(state_of(seat["env"]), owner, "authority")):
            await trio.to_thread.run_sync(take_authority, seat["env"], reach, owner)
        seat["token_access"], listeners = stand_ins.open_access(reach, owner)
        for listener in listeners:
            self._accept(listener, self._proxy().serve)

    def _write_scripts(self, reach: Mapping[str, Any]) -> None:
        """A nested seat has no directory of its own, and uses its parent's scripts."""
        if self._directory is None or not self._seat["token"]:
            return
        variables = stand_ins.variables_for(self._seat["env"], reach, self._seat["token_access"])
        for variable, files in reach["token_setup"]["files"].items():
            self._write_copies(folder := f"settings-{variable}", files)
            variables[variable] = stand_ins.value_for_files(variable, f"{self._place()}/{folder}", files)
        script = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        for grant in self._grants:
            replace_entry(token_script_name(grant), os.fsencode(script), 0o600, directory=self._directory)
        if "gh" in self._grants and self._place() == SEAT_DIRECTORY:
            self._write_copies(late_gh.FOLDER, late_gh.settings_for(self._seat["env"], reach))
            self._serve_gh(self._directory)

    def _serve_gh(self, directory: int) -> None:
        """Only this seat has its directory, so the socket needs no password."""
        if not self._serves_gh:
            self._accept(channel.listen_in(directory, late_gh.SOCKET), self._proxy().serve_without_tls)
            self._serves_gh = True

    def _write_copies(self, folder: str, files: Mapping[str, str]) -> None:
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder, 0o700, dir_fd=self._directory)
        # The seat can put a link there.
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self._directory)
        try:
            for name, text in files.items():
                replace_entry(name, os.fsencode(text), 0o600, directory=opened)
        finally:
            os.close(opened)

    def _place(self) -> str:
        spec = self._seat["plan"]["sandbox"]
        if spec and spec["has_namespaces"]:
            return SEAT_DIRECTORY
        return seat_directory(self._seat["env"], self._seat["token_access"]["authority"])
