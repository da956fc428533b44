"""Writes a packet: a zip of an audit's report and all the evidence that it rests on."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from mregtest._errors import UsageError
from mregtest.audit.command import Traces
from mregtest.judge.config import MutationConfig
from mregtest.packets import archive
from mregtest.packets.archive import Rejected, Writer, chunks_of, encoded
from mregtest.packets.claims import (
    check_evidence,
    claims_of,
    flagged_mutants,
    stable_scenarios,
    unmet_conditions,
)
from mregtest.packets.envelope import seal
from mregtest.packets.provenance import Provenance, Recipe, provenance_of, sha256_of
from mregtest.project.files import replacing, write_file
from mregtest.reports.schema import MISSED, Report, with_warnings
from mregtest.trace.secrets.variables import ENVIRONMENT

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


@dataclass(frozen=True)
class Packet:
    """The packet that the user asked for with --packet and --key."""

    path: Path
    key: "Ed25519PrivateKey | None"
    files: tuple[str, ...]  # The packet, its digest and the keys.
    recipe: Recipe | None = None  # That of an audit. A merge takes those of its shards.

    def checked(
        self, report: Report, traces: Traces, unchecked: Sequence[str], known: Sequence[str] = ()
    ) -> tuple[Report, list[str]]:
        """Return the report and the obstacles to a seal. They fail it if one was asked for."""
        obstacles = [*known, *unmet_conditions(report)]
        if unchecked:
            obstacles.append(f"misses of earlier audits were not checked again ({len(unchecked)})")
        try:
            check_evidence(report, lambda digest: traces(digest).read_bytes())
        except Rejected as rejection:
            obstacles.append(str(rejection))
        if self.key and obstacles:
            report = with_warnings(report, [f"The packet is not sealed: {'; '.join(obstacles)}."])
            report = report | {"exit_code": report["exit_code"] or 1}
        return report, obstacles

    def write(
        self, report: Report, traces: Traces, obstacles: list[str], config: MutationConfig
    ) -> str:
        """Write the packet of an audit that has just run on this machine."""
        assert self.recipe is not None
        provenance = provenance_of(report, config, self.recipe)
        return self.write_with(report, traces, obstacles, provenance)

    def write_with(
        self, report: Report, traces: Traces, obstacles: list[str], provenance: Provenance
    ) -> str:
        """Write the packet and its `.sha256` file. Return a line that tells the user of it."""
        unsealed = obstacles or ([] if self.key else ["no key was given"])
        report, provenance, unsealed = ENVIRONMENT.scrub_document((report, provenance, unsealed))
        try:
            with replacing(self.path) as stream, closing(Writer(stream)) as writer:
                writer.add(archive.PAGE, [encoded(_page(report, provenance, unsealed))])
                for name, document in ((archive.REPORT, report), (archive.PROVENANCE, provenance)):
                    writer.add(name, [encoded(json.dumps(document, indent=2) + "\n")])
                _add_evidence(writer, report, traces)
                writer.add(archive.MANIFEST, [archive.manifest_of(writer.members)])
                if self.key and not obstacles:
                    writer.add(archive.SEAL, [seal(writer.members, claims_of(report), self.key)])
                    archive.check_sizes(writer.zip.infolist())
        except Rejected as error:
            raise UsageError(str(error)) from error
        digest = sha256_of(self.path)
        write_file(Path(f"{self.path}.sha256"), f"{digest}  {self.path.name}\n")
        return f"Packet {self.path}, {'not sealed' if unsealed else 'sealed'}. SHA-256: {digest}"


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
    template = files("mregtest.packets").joinpath("packet.html").read_text(encoding="utf-8")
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
