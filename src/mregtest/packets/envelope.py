"""Makes and checks the seal of a packet: an in-toto statement, signed in a DSSE envelope."""

import base64
import hashlib
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypedDict

from mregtest.packets.archive import PACKET_FORMAT, Digests, Rejected
from mregtest.project.files import check_format
from mregtest.reports.reading import parse

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import (
        Ed25519PrivateKey,
        Ed25519PublicKey,
    )

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PREDICATE_TYPE = "urn:mregtest:audit"
_MOST_PARTS = 1000


class _Signature(TypedDict):
    """One signature of a DSSE envelope, in base64."""

    sig: str


class _Envelope(TypedDict):
    """A DSSE envelope: a payload in base64, and its signatures."""

    payloadType: str
    payload: str
    signatures: list[_Signature]


class _Subject(TypedDict):
    """One member of the packet, as an in-toto statement lists it."""

    name: str
    digest: dict[str, str]
    annotations: dict[str, Any]


class _InTotoStatement(TypedDict):
    """An in-toto statement. Its predicate holds the claims of the audit."""

    _type: str
    subject: list[_Subject]
    predicateType: str
    predicate: dict[str, Any]


def key_id(key: "Ed25519PublicKey") -> str:
    """Return the id by which in-toto's tools find this key's signature. `unseal` ignores it."""
    public = {"public": key.public_bytes_raw().hex()}
    described = {"keytype": "ed25519", "keyval": public, "scheme": "ed25519"}
    return hashlib.sha256(json.dumps(described, separators=(",", ":")).encode()).hexdigest()


def seal(members: dict[str, Digests], claims: object, key: "Ed25519PrivateKey") -> bytes:
    """Return an envelope that signs the digests of the members, and the claims."""
    statement: _InTotoStatement = {
        "_type": _STATEMENT_TYPE,
        "subject": [
            {
                "name": name,
                "digest": {"sha256": digests.sha256, "blake3": digests.blake3},
                "annotations": {"size": digests.size},
            }
            for name, digests in sorted(members.items())
        ],
        "predicateType": _PREDICATE_TYPE,
        "predicate": {"format": PACKET_FORMAT, "claims": claims},
    }
    payload = json.dumps(statement, separators=(",", ":")).encode()
    signature = base64.b64encode(key.sign(_signed_bytes(payload))).decode()
    envelope = {
        "payloadType": _PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key.public_key()), "sig": signature}],
    }
    return json.dumps(envelope, indent=2).encode() + b"\n"


def unseal(sealed: bytes, key: "Ed25519PublicKey") -> tuple[dict[str, Digests], object]:
    """Return the members and the claims that this key signed, or raise Rejected."""
    # A real envelope has few JSON values, as its payload is one string. Parsing one with very
    # many would take much memory before the signature has been checked.
    if sum(map(sealed.count, (b",", b"[", b"{"))) > _MOST_PARTS:
        raise Rejected("its seal is not a DSSE envelope")
    envelope = parse(sealed, _Envelope, None, "its seal")
    if envelope["payloadType"] != _PAYLOAD_TYPE:
        raise Rejected("its seal has another payload type than an in-toto statement")
    payload = _decoded(envelope["payload"])
    signatures = (_decoded(signature["sig"]) for signature in envelope["signatures"])
    if not any(_is_signed(key, payload, signature) for signature in signatures):
        raise Rejected(
            "its signature does not match this key: it was sealed with another key, "
            "or the seal was changed"
        )
    statement = parse(payload, _InTotoStatement, None, "its statement")
    if (statement["_type"], statement["predicateType"]) != (_STATEMENT_TYPE, _PREDICATE_TYPE):
        raise Rejected("its statement is not about an audit")
    check_format(statement["predicate"].get("format"), PACKET_FORMAT, "the packet")
    members = {
        subject["name"]: Digests(
            subject["digest"].get("sha256", ""),
            subject["digest"].get("blake3", ""),
            subject["annotations"].get("size", -1),
        )
        for subject in statement["subject"]
    }
    return members, statement["predicate"].get("claims")


def _signed_bytes(payload: bytes) -> bytes:
    """Return what a signature covers, which DSSE calls the pre-authentication encoding."""
    kind = _PAYLOAD_TYPE.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _is_signed(key: "Ed25519PublicKey", payload: bytes, signature: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature  # Whoever has a key has this extra.

    with suppress(InvalidSignature):
        key.verify(signature, _signed_bytes(payload))
        return True
    return False


def _decoded(text: str) -> bytes:
    """Decode base64 in the standard or the URL-safe alphabet, as DSSE allows both."""
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError as error:
        raise Rejected("its seal has a payload or signature that is not base64") from error
