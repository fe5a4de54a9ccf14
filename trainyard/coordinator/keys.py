"""Derives all of a federation's credentials from its one key, so that invitations outlive its cluster."""

import hmac
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from trainyard.pod.federation.invitation import Invitation

_AUTHORITY = x509.Name.from_rfc4514_string("CN=trainyard federation")
_PEM = serialization.Encoding.PEM


def _derived(key: str, purpose: str) -> bytes:
    """Derives a secret for one purpose. Never change what this returns: every invitation would become invalid."""
    return hmac.digest(key.encode(), purpose.encode(), "sha256")


def token_of(key: str, site: str) -> str:
    """Returns a site's bearer token."""
    return _derived(key, f"site {site}").hex()


def _authority(key: str) -> ec.EllipticCurvePrivateKey:
    # 31 bytes stay below the order of the curve. Even the oldest OpenSSL in a vendor's image supports this curve.
    return ec.derive_private_key(int.from_bytes(_derived(key, "authority")[:31]) + 1, ec.SECP256R1())


def _certificate(key: str, name: x509.Name, public: ec.EllipticCurvePublicKey) -> bytes:
    signer, is_authority = _authority(key), name == _AUTHORITY
    usage = x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False)
    # A site's clock may be wrong by any amount.
    since, until = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    return (
        x509.CertificateBuilder(_AUTHORITY, name, public, x509.random_serial_number(), since, until)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
        .public_bytes(_PEM)
    )


def invitation_for(key: str, site: str, address: str) -> Invitation:
    """Returns a site's invitation, which holds its token and the federation's CA certificate."""
    authority = _certificate(key, _AUTHORITY, _authority(key).public_key())
    return Invitation(address, site, token_of(key, site), authority.decode())


def server_identity(key: str) -> bytes:
    """Returns a new TLS private key and its certificate, signed by the federation's CA, as PEM."""
    private_key = ec.generate_private_key(ec.SECP256R1())
    private = private_key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + _certificate(key, x509.Name.from_rfc4514_string("CN=coordinator"), private_key.public_key())
