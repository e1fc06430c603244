"""What a seat with tokens gets at its launch: stand-ins, the files of authorities, and the way to its proxy.

Only such a seat loads this. It is done at every launch, so neither a value nor a key is ever in a plan.
"""

import os

from supervisor.base.environment import state_of
from supervisor.base.keeper_client import trust_path
from supervisor.base.system import read_regular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, TypedDict

    from supervisor.base.seat_state import TokenAccess

    class Token(TypedDict):
        """What a plan knows of the secret behind one stand-in."""

        source: str
        """Where the user keeps it, for people."""
        hosts: list[str]
        """Entries as in `network.allow`, each with its port."""
        grant: str
        """Empty for one that `secrets` names."""
        variable: str
        """Empty unless it is a variable's whole value."""

    class TokenSetup(TypedDict):
        """What else a plan says for a seat with tokens."""

        urls: dict[str, str]
        """Variables that hold a URL, with a stand-in for its login."""
        files: dict[str, dict[str, str]]
        """For each variable that can send a tool to its logins: the names of those files, and the copies' texts."""
        authorities: list[str]
        """The files of the authorities that the user trusts."""
        seats_authorities: list[str]
        """Those that a seat can have written. They vouch for no host that gets a token."""
        trust_variables: list[str]
        model_hosts: list[str]


PROXY_USER = "seat"
# Each of these replaces a tool's own authorities, so the file that they name has the usual ones too.
TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
    *("NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "CONDA_SSL_VERIFY", "DENO_CERT"),
)
NODE_TRUST = "NODE_EXTRA_CA_CERTS"
WGET_SETTINGS = "SYSTEM_WGETRC"
# These are set only for a user who has such a setting already, since it would overrule the others.
OVERRULING = ("npm_config_cafile", "CODEX_CA_CERTIFICATE")
_HTTPS_PROXIES = ("HTTPS_PROXY", "https_proxy", "YARN_HTTPS_PROXY")
_OTHER_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
_MAX_BUNDLE_BYTES = 16 << 20


def usable(tokens: "Mapping[str, Token]", caller: "Mapping[str, str]") -> "dict[str, Token]":
    return {name: token for name, token in tokens.items() if not token["variable"] or caller.get(token["variable"])}


def certificates_in(paths: "Iterable[str]") -> bytes:
    """Each certificate once, and nothing else of these files, which may also hold a key."""
    found: dict[bytes, None] = {}
    for path in paths:
        try:
            blocks = (read_regular(path, _MAX_BUNDLE_BYTES) or b"").split(_BEGIN)[1:]
        except OSError:  # the bare tools go without it too
            continue
        found |= dict.fromkeys(block.partition(_END)[0] for block in blocks if _END in block)
    return b"".join(_BEGIN + block + _END + b"\n" for block in found)


def open_access(reach: "Mapping[str, Any]", authority: str) -> "tuple[TokenAccess, list[int]]":
    """A limited network has its proxy already. For an open one, this also returns the socket of a new one."""
    if reach["network"] is not None:
        return {"authority": authority, "port": 0, "password": ""}, []
    port, listener = listen_on_loopback()
    return {"authority": authority, "port": port, "password": os.urandom(16).hex()}, [listener]


def listen_on_loopback() -> tuple[int, int]:
    """A free port of the machine's own loopback, and the socket that listens there."""
    from supervisor.base.cpython import socket

    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(socket.SOMAXCONN)
    return listener.getsockname()[1], listener.detach()


def in_variables(caller: dict[str, str], reach: "Mapping[str, Any]") -> dict[str, str]:
    """The caller's variables that get a stand-in, with their new values."""
    tokens, urls = usable(reach["tokens"], caller), dict(reach["token_setup"].get("urls", {}))
    return urls | {token["variable"]: stand_in for stand_in, token in tokens.items() if token["variable"]}


def variables_for(caller: dict[str, str], reach: "Mapping[str, Any]", access: "TokenAccess") -> dict[str, str]:
    tokens, state = usable(reach["tokens"], caller), state_of(caller)
    setup: TokenSetup = reach["token_setup"]
    bundle = trust_path(state, access["authority"], "all.pem")
    variables = in_variables(caller, reach) | dict.fromkeys((*TRUST_VARIABLES, *setup["trust_variables"]), bundle)
    variables[NODE_TRUST] = trust_path(state, access["authority"], "node.pem")
    variables[WGET_SETTINGS] = trust_path(state, access["authority"], "wgetrc")
    if not access["port"]:
        return variables
    # The user's own proxy has the last word on every host, and ours asks it.
    has_own = any(map(caller.get, (*_HTTPS_PROXIES, *_OTHER_PROXIES)))
    address = f"http://{PROXY_USER}:{access['password']}@127.0.0.1:{access['port']}"
    variables |= dict.fromkeys((*_HTTPS_PROXIES, *_OTHER_PROXIES[:2] * has_own), address)
    direct = (caller.get("no_proxy") or caller.get("NO_PROXY") or "").replace(" ", ",").split(",")
    direct += [*_LOOPBACK, *(() if has_own else setup["model_hosts"])]
    hosts = [host for token in tokens.values() for host in token["hosts"]]
    kept = ",".join(entry for entry in dict.fromkeys(direct) if entry and not _might_cover(entry, hosts))
    return variables | dict.fromkeys(("NO_PROXY", "no_proxy"), kept) | {"NODE_USE_ENV_PROXY": "1"}


def value_for_files(variable: str, directory: str, names: "Iterable[str]") -> str:
    """What sends a tool to the copies of its files in `directory`. Of several, pip goes by the last."""
    return directory if variable.endswith("_DIR") else f"{directory}/{list(names)[-1]}"


def _might_cover(entry: str, hosts: list[str]) -> bool:
    """Clients differ in how they read NO_PROXY, so this goes by the widest reading: any name that ends so."""
    ending = (entry.rpartition(":")[0] if entry.count(":") == 1 else entry).lower().strip("*.[]")
    names = [host.rpartition(":")[0].strip("[]") for host in hosts]
    if "/" in entry or ending in _LOOPBACK:  # a block of addresses; and some clients take every loopback name for one
        return any(name in _LOOPBACK or ("/" in entry and name[-1].isdigit()) for name in names)
    return any(name.endswith(ending) or (name[0] == "*" and ending.endswith(name[1:])) for name in names)
