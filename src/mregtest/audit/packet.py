"""Writing a packet: an audit's report with all the evidence that it rests on."""

import json
from collections.abc import Callable, Sequence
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
from mregtest.audit.provenance import Provenance, sha256_of
from mregtest.model.report import MISSED, Report
from mregtest.project.files import replacing, write_file
from mregtest.runtime.secrets.environment import ENVIRONMENT

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

Traces = Callable[[str], Path]  # Gives the file of the trace that has this hash.


@dataclass(frozen=True)
class Order:
    """The packet that the user asked for."""

    path: Path
    key: "Ed25519PrivateKey | None"
    files: tuple[str, ...]  # The packet, its digest and the keys: no part of the project.


@dataclass(frozen=True)
class Written:
    sha256: str
    sealed: bool


def sealing_obstacles(report: Report, traces: Traces, unchecked: Sequence[str]) -> list[str]:
    obstacles = unmet_conditions(report)
    if unchecked:
        obstacles.append(f"misses of earlier audits were not checked again ({len(unchecked)})")
    try:
        check_evidence(report, lambda digest: traces(digest).read_bytes())
    except Rejected as rejection:
        obstacles.append(str(rejection))
    return obstacles


def write_packet(
    order: Order, report: Report, provenance: Provenance, traces: Traces, obstacles: list[str]
) -> Written:
    report, provenance, obstacles = ENVIRONMENT.scrub_document((report, provenance, obstacles))
    key = None if obstacles else order.key
    unsealed = [] if key else obstacles or ["no key was given"]
    with replacing(order.path) as stream, (writer := Writer(stream)).zip:
        writer.add(archive.PAGE, [encoded(_page(report, provenance, unsealed))])
        for name, document in ((archive.REPORT, report), (archive.PROVENANCE, provenance)):
            writer.add(name, [encoded(json.dumps(document, indent=2) + "\n")])
        _add_evidence(writer, report, traces)
        writer.add(archive.MANIFEST, [archive.manifest_of(writer.members)])
        if key:
            from mregtest.audit.envelope import seal

            writer.add(archive.SEAL, [seal(writer.members, claims_of(report), key)])
            archive.check_sizes(writer.zip.infolist())
    digest = sha256_of(order.path)
    write_file(Path(f"{order.path}.sha256"), f"{digest}  {order.path.name}\n")
    return Written(digest, key is not None)


def _add_evidence(writer: Writer, report: Report, traces: Traces) -> None:
    hashes = {digest for scenario in report["scenarios"] for digest in scenario["hashes"]}
    for mutant in report["mutants"]:
        writer.add(archive.diff_member(mutant["id"]), [encoded(mutant["diff"])])
        hashes.update(filter(None, (mutant["baseline_hash"], mutant["hash"])))
    for digest in sorted(hashes):
        path = traces(digest)
        with path.open("rb") as trace:
            large = path.stat().st_size > 1 << 30
            writer.add(archive.trace_member(digest), chunks_of(trace), large=large)


def _page(report: Report, provenance: Provenance, unsealed: list[str]) -> str:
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
