"""Writes a packet: a zip of an audit's report and all the evidence that it rests on."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from mregtest.audit import archive
from mregtest.audit.archive import Rejected, Writer, chunks_of, encoded
from mregtest.audit.claims import (
    check_evidence,
    claims_of,
    flagged_mutants,
    stable_scenarios,
    unmet_conditions,
)
from mregtest.audit.envelope import seal
from mregtest.audit.provenance import Provenance, sha256_of
from mregtest.model.report import MISSED, Report
from mregtest.project.files import replacing, write_file
from mregtest.runtime.secrets.environment import ENVIRONMENT

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

Traces = Callable[[str], Path]  # Returns the file of the trace that has this hash.


@dataclass(frozen=True)
class PacketRequest:
    """The packet that the user asked for with --packet and --key."""

    path: Path
    key: "Ed25519PrivateKey | None"
    files: tuple[str, ...]  # The packet, its digest and the keys. They make no checkout dirty.


@dataclass(frozen=True)
class WrittenPacket:
    """A packet that has been written."""

    sha256: str
    sealed: bool


def sealing_obstacles(report: Report, traces: Traces, unchecked: Sequence[str]) -> list[str]:
    """Return the reasons why this audit may not be sealed, having checked its traces too."""
    obstacles = unmet_conditions(report)
    if unchecked:
        obstacles.append(f"misses of earlier audits were not checked again ({len(unchecked)})")
    try:
        check_evidence(report, lambda digest: traces(digest).read_bytes())
    except Rejected as rejection:
        obstacles.append(str(rejection))
    return obstacles


def warn_if_unsealed(
    report: Report, request: PacketRequest | None, obstacles: Sequence[str]
) -> None:
    """Fail the command, with the reasons, if a seal was asked for and cannot be given."""
    if request and request.key and obstacles:
        report["warnings"].append(f"The packet is not sealed: {'; '.join(obstacles)}.")
        report["exit_code"] = report["exit_code"] or 1


def write_packet(
    request: PacketRequest,
    report: Report,
    provenance: Provenance,
    traces: Traces,
    obstacles: list[str],
) -> WrittenPacket:
    """Write a packet and its `.sha256` file. It is sealed if there is a key and no obstacle."""
    report, provenance, obstacles = ENVIRONMENT.scrub_document((report, provenance, obstacles))
    key = None if obstacles else request.key
    unsealed = obstacles
    if key is None and not obstacles:
        unsealed = ["no key was given"]
    with replacing(request.path) as stream, closing(Writer(stream)) as writer:
        writer.add(archive.PAGE, [encoded(_page(report, provenance, unsealed))])
        for name, document in ((archive.REPORT, report), (archive.PROVENANCE, provenance)):
            writer.add(name, [encoded(json.dumps(document, indent=2) + "\n")])
        _add_evidence(writer, report, traces)
        writer.add(archive.MANIFEST, [archive.manifest_of(writer.members)])
        if key:
            writer.add(archive.SEAL, [seal(writer.members, claims_of(report), key)])
            archive.check_sizes(writer.zip.infolist())
    digest = sha256_of(request.path)
    write_file(Path(f"{request.path}.sha256"), f"{digest}  {request.path.name}\n")
    return WrittenPacket(digest, key is not None)


def trace_hashes(report: Report) -> set[str]:
    """Return the hash of every trace that a report names."""
    hashes = {digest for scenario in report["scenarios"] for digest in scenario["hashes"]}
    for mutant in report["mutants"]:
        hashes.update(filter(None, (mutant["baseline_hash"], mutant["hash"])))
    return hashes


def _add_evidence(writer: Writer, report: Report, traces: Traces) -> None:
    """Add the diff of every mutant, and every trace that the report names."""
    for mutant in report["mutants"]:
        writer.add(archive.diff_member(mutant["id"]), [encoded(mutant["diff"])])
    for digest in sorted(trace_hashes(report)):
        path = traces(digest)
        with path.open("rb") as trace:
            large = path.stat().st_size > 1 << 30
            writer.add(archive.trace_member(digest), chunks_of(trace), large=large)


def _page(report: Report, provenance: Provenance, unsealed: list[str]) -> str:
    """Return the packet's HTML page. `unsealed` has the reasons why there is no seal."""
    # Jinja2 is slow to import, and most audits write no packet.
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("mregtest.audit").joinpath("packet.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        report=report,
        provenance=provenance,
        unsealed=unsealed,
        stable=stable_scenarios(report),
        flagged=flagged_mutants(report),
        misses=[mutant for mutant in report["mutants"] if mutant["verdict"] in MISSED],
        trace_member=archive.trace_member,
        diff_member=archive.diff_member,
    )
