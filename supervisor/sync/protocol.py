"""What the server and its clients agree on."""

import hashlib
import ipaddress
import json
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from policies.config.layers import ConfigLayer, Document, Scope, layer_of
from policies.errors import BadInput, UsageError
from policies.formats.documents import OpenModel, parse_own_json

MAX_BODY_BYTES = 1 << 20
MOST_RECORDS = 500
LOCAL_ONLY = "consolidated"
"""The index holds one machine's paths, so it is never sent or stored."""


class Snapshot(OpenModel):
    revision: int = Field(ge=0, description="The number in the ETag. 0 if nothing was ever saved.")
    document: Document | None = Field(description="null if there is none.")


class Pulled(OpenModel):
    account: str = Field(description="Never the same for two users, or on two servers.")
    name: str = Field(default="", description="The caller's.")
    org: Snapshot
    user: Snapshot
    workspace: Snapshot | None = Field(description="null if none was asked for, or the caller is not a member.")


Line = Annotated[str, Field(max_length=1000)]


class CheckIn(OpenModel):
    """What a machine says of itself. Its owner is whoever the token belongs to."""

    id: str = Field(pattern="^[0-9a-f]{8,64}$")
    name: Line
    version: Line
    revision: int = Field(ge=0, le=2**62, description="Of the org's config, as last pulled.")
    policy: Line = Field(description="The digest of that config.")
    trouble: Line = ""
    roles: list[Line] = Field(default_factory=list, max_length=100, description="Those of its own roster.")


class Reported(OpenModel):
    uid: str = Field(pattern="^[0-9a-f]{8,64}$", description="The same whenever this record is sent.")
    record: Document


class Report(OpenModel):
    machine: CheckIn
    records: list[Reported] = Field(default_factory=list, max_length=MOST_RECORDS)


class Receipt(OpenModel):
    policy: str = Field(description="The digest of the org's config now.")
    stored: int = Field(description="How many of the records were valid, new and within the retention.")


class Issued(OpenModel):
    secret: str


def policy_digest(document: Document | None) -> str:
    """Revisions would not do to compare policies, since a server that was restored from a backup reuses them."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:24]


def check_workspace_id(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", text):
        raise BadInput(f"{text[:100]!r} cannot be a workspace id; use up to 100 letters, digits, '_', '.' and '-'")
    return text


def workspace_id_in(layer: ConfigLayer) -> str | None:
    name: str | None = layer.values.get("workspace", {}).get("id")
    return name


def checked_layer(scope: Scope, document: Document, source: str, workspace: str | None = None) -> ConfigLayer:
    """Check a document that crosses the network: it must read back from a file, and be the workspace's own."""
    try:
        text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except ValueError:
        raise BadInput(f"{source}: holds NaN, an infinity or half a surrogate pair; remove it") from None
    if size > MAX_BODY_BYTES:
        raise BadInput(f"{source}: larger than {MAX_BODY_BYTES:,} bytes; shorten it")
    parse_own_json(text, source)
    if LOCAL_ONLY in document:
        raise BadInput(f"{source}: {LOCAL_ONLY} is generated on each machine; leave it out")
    layer = layer_of(scope, document, source)
    if workspace and workspace_id_in(layer) != workspace:
        raise BadInput(f"{source}: workspace.id must be {workspace!r}, which ties the file to its record")
    return layer


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origin_of(url: str) -> str:
    """The one spelling of a server's address, if a token may be sent there."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w.:-]+", host) or parts.scheme not in ("http", "https"):
        raise UsageError("that is not a server's address; write it like https://config.example.com")
    if "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment:
        raise UsageError("a server's address has no user, path or query; write it like https://config.example.com")
    if parts.scheme == "http" and not is_loopback(host):
        raise UsageError(f"a token would travel to {host} unencrypted; use https")
    usual = port in (None, {"http": 80, "https": 443}[parts.scheme])
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{'' if usual else f':{port}'}"
