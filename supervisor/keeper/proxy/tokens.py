"""The real values behind a seat's stand-ins, and the two ends of TLS for their hosts. Values stay in this process."""

import contextlib
import re
import ssl
import subprocess
from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from policies.errors import cause_of
from policies.sandbox import domains
from supervisor.base import stand_ins
from supervisor.base.environment import state_of
from supervisor.base.keeper_client import control_path
from supervisor.base.seat_state import SeatState
from supervisor.keeper.holdings import Holdings
from supervisor.keeper.proxy.streams import PATIENCE_SECONDS, Refusal
from supervisor.keeper.proxy.tls import TlsStream

if TYPE_CHECKING:
    from supervisor.base.stand_ins import Token

# A login that is renewed outside reaches a connection that opens this much later.
_FRESH_SECONDS = 5
_FRESH_FROM_A_KEYRING_SECONDS = 120
_FIT_FOR_A_HEADER = r"[^\x00-\x1f\x7f]+"


class RealTokens:
    def __init__(self, seat: SeatState, holdings: Holdings) -> None:
        self._seat = seat
        self._holdings = holdings
        self._known: dict[str, Token] = dict((seat["plan"]["reach"] or {}).get("tokens", {}))
        """Revoked ones stay, so that their use is explained and earlier values are still masked."""
        self._values: dict[str, tuple[float, str]] = {}
        self._ever: dict[str, set[bytes]] = defaultdict(set)
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._looking = trio.Lock()

    def are_for(self, host: str, port: int) -> dict[str, "Token"]:
        if "token_access" not in self._seat:
            return {}
        self._known |= self._held()
        usable = stand_ins.usable(self._known, self._seat["env"])
        return {stand_in: each for stand_in, each in usable.items() if domains.allowed(each["hosts"], host, port)}

    def _held(self) -> dict[str, "Token"]:
        return dict(self._holdings.reach.get("tokens", {}))

    async def verify(self, server: trio.abc.Stream, host: str, port: int) -> TlsStream:
        try:
            with trio.fail_after(PATIENCE_SECONDS):
                return await TlsStream(server, self._trust, host).shake_hands()
        except ssl.SSLCertVerificationError as error:
            cause = f"{error.verify_message}; name its authority in SSL_CERT_FILE, outside the workspace"
        except ssl.SSLError:
            cause = "it does not speak TLS, and a token is sent in no other way"
        except (OSError, trio.BrokenResourceError, trio.TooSlowError) as error:
            cause = cause_of(error) or "it does not answer"
        raise Refusal(502, f"{domains.join(host, port)} gets a token, and cannot be verified: {cause}")

    async def end_tls(self, client: trio.abc.Stream, host: str, early: bytes) -> TlsStream:
        if host not in self._contexts:
            from supervisor.keeper.proxy.authority import context_for

            key = control_path(state_of(self._seat["env"]), self._seat["token_access"]["authority"], "authority")
            self._contexts[host] = context_for(host, Path(key))
        with trio.fail_after(PATIENCE_SECONDS):
            return await TlsStream(client, self._contexts[host], None, early).shake_hands()

    async def carry(self, client: trio.abc.Stream, server: TlsStream, host: str, port: int, early: bytes = b"") -> None:
        """The connection ends when one of its tokens is revoked."""
        from supervisor.keeper.proxy.exchange import Swap, TokenExchange

        tokens = self.are_for(host, port)
        held = tokens.keys() & self._held().keys()
        with self._holdings.as_long_as(lambda: held <= self._held().keys()):
            values = {stand_in: await self._value(stand_in, token) for stand_in, token in tokens.items()}
            swaps = [
                Swap(name.encode(), values[name] if name in held else None, not each["grant"], partial(self._why, name))
                for name, each in tokens.items()
            ]
            known = (value for stand_in in tokens for value in self._ever[stand_in])
            await TokenExchange(client, server, domains.join(host, port), known).run(swaps, early)
            await client.aclose()

    async def _why(self, stand_in: str) -> str:
        token = self._known[stand_in]
        if stand_in in self._held():
            return f"{token['source']} gives no login that fits in a header; the user can log in again outside the seat"
        if not token["grant"]:
            return f"{token['source']} has left launch.sandbox.secrets; the user can put it back and launch again"
        advice = await self._holdings.request(token["grant"], f"a request needs the login in {token['source']}")
        return f"{token['grant']} is not granted; {advice}"

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as curl does, for a listed intermediate authority
        # A seat whose last token was revoked has no set-up left.
        setup = self._holdings.reach["token_setup"] or (self._seat["plan"]["reach"] or {})["token_setup"]
        for path in setup["authorities"]:
            with contextlib.suppress(ssl.SSLError, ValueError):
                context.load_verify_locations(cadata=stand_ins.certificates_in([path]).decode())
        return context

    async def _value(self, stand_in: str, token: "Token") -> bytes | None:
        async with self._looking:
            if token["variable"]:
                self._values[stand_in] = 0, self._seat["env"][token["variable"]].strip()
            elif stand_in not in self._values or self._values[stand_in][0] < trio.current_time():
                seconds, value = await trio.to_thread.run_sync(self._find, stand_in, abandon_on_cancel=True)
                self._values[stand_in] = trio.current_time() + seconds, value.strip()
        if not re.fullmatch(_FIT_FOR_A_HEADER, value := self._values[stand_in][1]):
            return None
        self._ever[stand_in].add(data := value.encode(errors="surrogateescape"))
        return data

    def _find(self, stand_in: str) -> tuple[int, str]:
        """Search as the launch did, and return for how many seconds the value is fresh, and the value.

        A stand-in is named after its hosts, so it never gets another host's value.
        """
        from policies.sandbox.reach import Reach
        from supervisor.sandbox.login_search import LoginSearch
        from supervisor.sandbox.tool_settings import ToolSettings
        from supervisor.storage.recorder import Recorder

        world, reach = Recorder(self._seat["env"], Path(self._seat["cwd"])), Reach.from_data(self._holdings.reach)
        search = LoginSearch(ToolSettings(world, reach.workspace, reach.rule_for))
        search.add(self._known[stand_in]["grant"])
        if command := search.commands.get(stand_in):
            # With one of these set, gh would print that in place of the keyring's.
            env = {name: value for name, value in world.env.items() if not name.endswith("_TOKEN")}
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                done = subprocess.run(
                    command, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS
                )
                if done.returncode == 0:
                    return _FRESH_FROM_A_KEYRING_SECONDS, done.stdout.decode(errors="replace")
        return _FRESH_SECONDS, search.values.get(stand_in, "")
