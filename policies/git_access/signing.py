"""What the keeper signs, and with which key."""

import re
from typing import NamedTuple

from policies.git_access.remotes import Settings, last

_ID = rb"(?:[0-9a-f]{40}|[0-9a-f]{64})"
_PERSON = rb"[^<>\n]*<[^<>\n]*> -?\d+ [+-]\d+"
_OBJECT = re.compile(
    rb"tree %s\n(?:parent %s\n)*author %s\ncommitter %s\n(?:[^\n]+\n)*\n" % (_ID, _ID, _PERSON, _PERSON)
    + rb"|object %s\ntype (?:commit|tag|tree|blob)\ntag [^\n]+\ntagger %s\n\n" % (_ID, _PERSON)
)
PROGRAMS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}


class Signer(NamedTuple):
    format: str
    program: str
    key: str
    """As git passes it. Empty if `gpg.ssh.defaultKeyCommand` chooses it."""


def is_commit_or_tag(payload: bytes) -> bool:
    return bool(_OBJECT.match(payload)) and b"\0" not in payload


def keys_of_program(kind: str) -> tuple[str, ...]:
    return (f"gpg.{kind}.program", *(["gpg.program"] if kind == "openpgp" else []))


def signer_in(settings: Settings) -> Signer:
    kind = last(settings, "gpg.format") or "openpgp"
    name, email = (last(settings, f"committer.{each}") or last(settings, f"user.{each}") for each in ("name", "email"))
    key = last(settings, "user.signingkey") or ("" if kind == "ssh" else f"{name} <{email}>")
    return Signer(kind, last(settings, *keys_of_program(kind)) or PROGRAMS.get(kind, ""), key)


def signs_by_default(settings: Settings) -> bool:
    return any(last(settings, f"{each}.gpgsign").lower() in ("true", "yes", "on", "1") for each in ("commit", "tag"))


def literal_key(key: str) -> str | None:
    """The public SSH key that `user.signingkey` holds, unless it names a file."""
    return key.removeprefix("key::") if key.startswith(("key::", "ssh-")) else None
