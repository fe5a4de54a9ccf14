"""The first certificate of the training-operator's webhook.

The operator would make one itself, and then wait until the kubelet has mounted it, which can take a minute. It keeps a
valid one that it finds in its Secret, and renews that in time.
"""

import base64
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

# The operator checks its authority for the first name, and its server for the second.
_NAMES = ("training-operator-ca", "training-operator.kubeflow.svc")


def certificate_data() -> dict[str, str]:
    """Returns the Secret's data: a new certificate that is its own authority. The operator reads only RSA keys."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _NAMES[0])])
    valid = now - timedelta(days=1), now + timedelta(days=3650)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, _NAMES)), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs1 = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    parts = {"crt": certificate.public_bytes(pem), "key": key.private_bytes(pem, pkcs1, serialization.NoEncryption())}
    return {f"{use}.{part}": base64.b64encode(text).decode() for use in ("ca", "tls") for part, text in parts.items()}
