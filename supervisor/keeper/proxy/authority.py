"""A seat's own certificate authority, and the certificates that it issues for the hosts of the seat's tokens."""

import ipaddress
import os
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from supervisor.storage.atomic import make_private_directory, replace_entry, stage_name

_STOCK = 64
_AUTHORITY_DAYS = 3650
# Some clients refuse a server's certificate that lasts longer.
_HOST_DAYS = 365
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def make_spares(folder: str) -> None:
    """Loading this module takes far longer than making an authority, so launches take theirs from a stock."""
    make_private_directory(Path(folder))
    for _ in range(_STOCK):
        key, serial = ec.generate_private_key(ec.SECP256R1()), os.urandom(8).hex()
        name = _name(f"agent-compose seat {serial}")
        draft = _draft(name, name, key, _AUTHORITY_DAYS)
        draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        certificate = draft.add_extension(_SIGNS_CERTIFICATES, critical=True).sign(key, hashes.SHA256())
        replace_entry(f"{folder}/{serial}", _as_text(certificate, key), 0o600)


def context_for(host: str, authority: Path) -> ssl.SSLContext:
    """What a server needs to stand for `host`."""
    text = authority.read_bytes()
    issuer, signer = x509.load_pem_x509_certificate(text), serialization.load_pem_private_key(text, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    try:
        place: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        place = x509.DNSName(host)
    key = ec.generate_private_key(ec.SECP256R1())
    draft = _draft(_name(host[:64]), issuer.subject, key, _HOST_DAYS)
    for extension in (
        x509.SubjectAlternativeName([place]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        draft = draft.add_extension(extension, critical=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    staged = authority.with_name(stage_name())  # `ssl` reads keys only from files, and no seat can read this folder
    replace_entry(staged, _as_text(draft.sign(signer, hashes.SHA256()), key), 0o600)
    try:
        context.load_cert_chain(staged)
    finally:
        staged.unlink()
    return context


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    period = now - timedelta(days=1), now + timedelta(days=days)
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *period)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _as_text(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> bytes:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + private
