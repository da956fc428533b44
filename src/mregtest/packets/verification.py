"""The `verify` command, which checks a sealed packet.

A member is parsed only after the signature has been found to cover its bytes.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mregtest._errors import UsageError
from mregtest.packets import archive
from mregtest.packets.archive import Digests, Reader, Rejected, chunks_of, digests_of
from mregtest.packets.claims import Claims, check_evidence, claims_of, unmet_conditions
from mregtest.packets.envelope import unseal
from mregtest.packets.provenance import Provenance
from mregtest.reports.reading import Malformed, parse, parse_report
from mregtest.reports.schema import Report

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@dataclass(frozen=True)
class Verified:
    """The content of a packet that has passed every check."""

    sha256: str
    members: int
    claims: Claims
    report: Report
    provenance: Provenance


def verify(path: Path, key: "Ed25519PublicKey") -> Verified:
    """Check a packet's seal, its members and its claims. Raises Rejected if any fails."""
    if not path.is_file():
        raise UsageError(f"there is no packet {path}. Check the path.")
    try:
        with path.open("rb") as stream:
            return _verified(stream, key)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the file.") from error
    except Malformed as error:
        raise Rejected(f"{path} does not verify: {error.fault}.") from error
    except Rejected as error:
        raise Rejected(f"{path} does not verify: {error}.") from error


def _verified(stream: BinaryIO, key: "Ed25519PublicKey") -> Verified:
    reader = Reader(stream)
    if archive.SEAL not in reader.sizes:
        raise Rejected(
            f"it is unsealed, as its signature {archive.SEAL} is missing. The audit failed or had "
            "no --key, or that member was removed"
        )
    members, signed_claims = unseal(b"".join(reader.chunks(archive.SEAL)), key)
    _check_members(reader, members)

    def read(name: str) -> bytes:
        """Return a member. It is hashed again, as the file may have changed since the check."""
        if name not in members:
            raise Rejected(f"its evidence lacks {name!r}")
        content = b"".join(reader.chunks(name))
        if digests_of([content]) != members[name]:
            raise Rejected(f"the member {name!r} was changed")
        return content

    if read(archive.MANIFEST) != archive.manifest_of(members):
        raise Rejected(f"{archive.MANIFEST} does not list its members")
    report = parse_report(read(archive.REPORT), "its report")
    provenance = parse(
        read(archive.PROVENANCE), Provenance, archive.PACKET_FORMAT, "its provenance"
    )
    unmet = unmet_conditions(report)
    if unmet:
        raise Rejected(f"it should not have been sealed: {'; '.join(unmet)}")
    check_evidence(report, lambda digest: read(archive.trace_member(digest)))
    for mutant in report["mutants"]:
        if read(archive.diff_member(mutant["id"])) != archive.encoded(mutant["diff"]):
            raise Rejected(f"the diff of mutant {mutant['id']} is not that of its report")
    claims = claims_of(report)
    if claims != signed_claims:
        raise Rejected("the claims that were signed do not follow from its evidence")
    stream.seek(0)
    return Verified(digests_of(chunks_of(stream)).sha256, len(members), claims, report, provenance)


def _check_members(reader: Reader, members: dict[str, Digests]) -> None:
    """Raise Rejected unless the packet holds exactly the members that were signed."""
    added = reader.sizes.keys() - members.keys() - {archive.SEAL}
    if added:
        raise Rejected(f"the member {min(added)!r} was added: the seal does not cover it")
    removed = members.keys() - reader.sizes.keys()
    if removed:
        raise Rejected(f"the member {min(removed)!r} is missing: it was removed")
    for name, signed in members.items():
        if reader.sizes[name] != signed.size or digests_of(reader.chunks(name)) != signed:
            raise Rejected(f"the member {name!r} was changed: its digest does not match the seal")
