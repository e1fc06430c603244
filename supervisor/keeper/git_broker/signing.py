"""Signing a commit or a tag with the user's configured key, and verifying GPG signatures against their keyring."""

import os
import shlex
import subprocess

from policies.errors import Failure
from policies.git_access.remotes import last
from policies.git_access.signing import Signer, is_commit_or_tag, literal_key, signer_in
from supervisor.base.seat_state import SeatState
from supervisor.base.system import write_all
from supervisor.keeper.git_broker.records import record_use
from supervisor.keeper.git_broker.scratch import Scratch

_MAX_PAYLOAD_BYTES = 16 << 20


def sign(scratch: Scratch, seat: SeatState, stdin: int, stdout: int) -> int:
    signer = signer_in(scratch.settings)
    scratch.refuse_if_seats(("gpg.program", f"gpg.{signer.format}.program", "gpg.ssh.defaultkey", "user.signingkey"))
    with open(stdin, "rb", closefd=False) as source:
        payload = source.read(_MAX_PAYLOAD_BYTES + 1)
    refusal = None
    if len(payload) > _MAX_PAYLOAD_BYTES or not is_commit_or_tag(payload):
        refusal = "the keeper signs only commits and tags"
    # Its tree or object, which says what was signed and quotes none of the seat's words.
    record_use(seat, "sign", signer.format, [] if refusal else [payload.partition(b"\n")[0].decode()], refusal)
    if refusal:
        raise Failure(refusal)
    (file := scratch.path / "payload").write_bytes(payload)
    program = _expanded(scratch, signer.program)
    if signer.format == "ssh":
        status = scratch.start([program, "-Y", "sign", "-n", "git", "-f", _ssh_key(scratch, signer), str(file)]).wait()
        if not status:
            write_all(stdout, file.with_suffix(".sig").read_bytes())
    else:
        with file.open("rb") as source:
            status = scratch.start([program, "--status-fd=2", "-bsau", signer.key], stdin=source, stdout=stdout).wait()
    if status:
        scratch.finish_speaking()
        said = [line for line in os.fsdecode(scratch.said).splitlines() if line.strip() and line[:8] != "[GNUPG:]"]
        raise Failure(
            f"the keeper could not sign ({said[-1].strip() if said else f'status {status}'}), and it cannot answer "
            "a prompt; the user should unlock the key in their agent, as by signing once outside the seat"
        )
    return 0


def _expanded(scratch: Scratch, path: str) -> str:
    return scratch.home + path[1:] if path.startswith("~/") else path


def _ssh_key(scratch: Scratch, signer: Signer) -> str:
    key = signer.key
    if not key and (command := shlex.split(last(scratch.settings, "gpg.ssh.defaultkeycommand"))):
        key = os.fsdecode(scratch.start(command, stdout=subprocess.PIPE).communicate()[0]).partition("\n")[0]
    if not key:
        raise Failure("the user has no SSH key to sign with; they should set user.signingKey")
    if (literal := literal_key(key)) is None:
        return _expanded(scratch, key)
    (scratch.path / "key").write_text(literal)
    return str(scratch.path / "key")


def verify(scratch: Scratch, signature: str, stdin: int, stdout: int) -> int:
    """A seat's signature must not make gpg look a key up, or import one."""
    scratch.refuse_if_seats(("gpg.program", "gpg.openpgp.program"))
    (scratch.path / "signature").write_text(signature, errors="replace")
    options = ["--no-auto-key-retrieve", "--no-auto-key-import", "--keyid-format=long", "--status-fd=1"]
    program = _expanded(scratch, signer_in(scratch.settings).program)
    return scratch.start([program, *options, "--verify", "signature", "-"], stdin=stdin, stdout=stdout).wait()
