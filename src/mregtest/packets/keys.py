"""Makes and reads the Ed25519 keys that seal and verify packets. They are PEM files."""

import os
from pathlib import Path

from mregtest._errors import UsageError

try:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import (
        Ed25519PrivateKey,
        Ed25519PublicKey,
    )
except ImportError as error:
    raise UsageError(
        "keys and seals need cryptography. Install mregtest with its extra `signing`, or add it "
        "with pip install 'cryptography>=42'."
    ) from error

_LONGEST_KEY_FILE = 1 << 16


def generate_keys(prefix: str) -> tuple[Path, Path]:
    """Write a new pair of keys to PREFIX.key and PREFIX.pub, and return those paths."""
    if not os.path.basename(prefix):
        raise UsageError(f"{prefix!r} has no file name. Give a prefix such as keys/audit.")
    private, public = Path(f"{prefix}.key"), Path(f"{prefix}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists, and a key is never replaced. Choose another prefix.")
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    shared = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    made = []
    try:
        private.parent.mkdir(parents=True, exist_ok=True)
        for path, content, mode in ((private, secret, 0o600), (public, shared, 0o644)):
            # The mode is set at creation, so that others can never read the private key.
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with open(descriptor, "wb") as stream:
                made.append(path)
                stream.write(content)
    except OSError as error:
        for path in made:
            path.unlink()
        raise UsageError(
            f"cannot write {private}: {error.strerror}. Choose another prefix."
        ) from error
    return private, public


def read_private_key(path: Path) -> Ed25519PrivateKey:
    advice = "Give the PREFIX.key that `mregtest keygen PREFIX` wrote."
    try:
        key = serialization.load_pem_private_key(_read(path), password=None)
    except TypeError as error:
        raise UsageError(f"the key {path} needs a passphrase. {advice}") from error
    except (ValueError, UnsupportedAlgorithm) as error:
        raise UsageError(f"{path} is not a private key in PEM form. {advice}") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(f"{path} is not an Ed25519 key. {advice}")
    return key


def read_public_key(path: Path) -> Ed25519PublicKey:
    advice = "Give the PREFIX.pub that `mregtest keygen PREFIX` wrote."
    try:
        key = serialization.load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm) as error:
        raise UsageError(f"{path} is not a public key in PEM form. {advice}") from error
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(f"{path} is not an Ed25519 key. {advice}")
    return key


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(_LONGEST_KEY_FILE)
    except OSError as error:
        raise UsageError(
            f"cannot read the key {path}: {error.strerror}. Check the path."
        ) from error
