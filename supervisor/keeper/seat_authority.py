"""Giving a seat a certificate authority of its own, without loading the library that makes one."""

import os

from policies.errors import Failure
from supervisor.base import channel, stand_ins
from supervisor.base.environment import state_of
from supervisor.base.keeper_client import control_path, trust_path
from supervisor.base.stand_ins import NODE_TRUST, certificates_in
from supervisor.base.system import read_regular, write_new

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_SPARES = "secrets/spare-authorities"
_WGETRC = "/etc/wgetrc"


def arrange_tokens(
    caller: dict[str, str], reach: "Mapping[str, Any]", launch_id: str, keeper: int, parent: str | None = None
) -> dict[str, str]:
    """Tell the keeper, and return the seat's variables. A seat inside a `parent` shares that one's authority."""
    if not stand_ins.usable(reach["tokens"], caller):
        return {}
    if not parent:
        take_authority(caller, reach, launch_id)
    access, listeners = stand_ins.open_access(reach, parent or launch_id)
    channel.tell(keeper, {"kind": "tokens", **access}, listeners)
    return stand_ins.variables_for(caller, reach, access)


def take_authority(caller: dict[str, str], reach: "Mapping[str, Any]", launch_id: str) -> None:
    """Make a spare authority this seat's alone, and write the files by which its tools trust it."""
    state = state_of(caller)
    key = control_path(state, launch_id, "authority")
    os.makedirs(os.path.dirname(key), 0o700, exist_ok=True)
    if not _take_spare(state, key):
        stock_authorities(state)
        if not _take_spare(state, key):
            raise Failure(f"no certificate authority could be made in {state}/{_SPARES}")
    os.makedirs(os.path.dirname(trust_path(state, launch_id, "all.pem")), 0o700, exist_ok=True)
    users = [*reach["token_setup"]["authorities"], *reach["token_setup"]["seats_authorities"]]
    write_new(trust_path(state, launch_id, "all.pem"), certificates_in([key, *users]), 0o600)
    write_new(trust_path(state, launch_id, "node.pem"), certificates_in([key, caller.get(NODE_TRUST, "")]), 0o600)
    # With GnuTLS, wget reads no variable for authorities. Its system-wide settings can be moved, so ours extend them.
    settings = (os.access(_WGETRC, os.R_OK) and read_regular(_WGETRC, 1 << 20)) or b""
    own = os.fsencode(f"\nca_certificate = {trust_path(state, launch_id, 'all.pem')}\n")
    write_new(trust_path(state, launch_id, "wgetrc"), settings + own, 0o600)


def stock_authorities(state: str) -> None:
    """Make spare ones if none is left."""
    if not _spares(state):
        from supervisor.dispatch import calls

        job = calls.named("supervisor.keeper.proxy.authority", "make_spares", {"folder": f"{state}/{_SPARES}"})
        calls.run(job, {}, f"{state}/secrets")


def _spares(state: str) -> list[str]:
    folder = f"{state}/{_SPARES}"
    return [f"{folder}/{name}" for name in os.listdir(folder) if name[0] != "."] if os.path.isdir(folder) else []


def _take_spare(state: str, key: str) -> bool:
    for spare in _spares(state):
        try:
            os.rename(spare, key)
            return True
        except FileNotFoundError:  # another launch was first
            continue
    return False
