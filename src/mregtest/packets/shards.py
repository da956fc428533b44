"""Reads the packets of an audit's shards, and makes one packet of them."""

import shlex
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.audit.command import AuditResult
from mregtest.audit.merge import Shard, merge, split_scenarios
from mregtest.packets import archive
from mregtest.packets.archive import Reader, Rejected, digests_of
from mregtest.packets.provenance import Provenance, limits_of
from mregtest.packets.writing import Packet, trace_hashes
from mregtest.project.settings import Settings
from mregtest.reports.reading import parse, parse_report, read_report
from mregtest.reports.schema import Report


@dataclass(frozen=True)
class PacketShard(Shard):
    """A shard that wrote a packet."""

    provenance: Provenance


def read_shard(file: Path) -> Shard:
    """Read a shard's JSON report, or its packet, which must match its manifest."""
    if not (zipfile.is_zipfile(file) or file.suffix == ".zip"):
        return Shard(file, read_report(file))
    with _opened(file) as reader:
        members = {name: digests_of(reader.chunks(name)) for name in reader.sizes}
        if _read(reader, archive.MANIFEST) != archive.manifest_of(members):
            raise Rejected(f"its members are not those that {archive.MANIFEST} lists")
        report = parse_report(_read(reader, archive.REPORT), f"the report in {file}")
        stored = _read(reader, archive.PROVENANCE)
        what = f"the provenance in {file}"
        return PacketShard(file, report, parse(stored, Provenance, archive.PACKET_FORMAT, what))


def merge_into(
    packet: Packet, settings: Settings, shards: Sequence[Shard], argv: Sequence[str]
) -> AuditResult:
    """Merge the shards, and write their packet. If that fails, the report is still returned."""
    provenances = []
    for shard in sorted(shards, key=lambda one: one.report.get("shard", {"index": 0})["index"]):
        if not isinstance(shard, PacketShard):
            raise UsageError(
                f"--packet needs traces, and the report {shard.file} holds none. Run each shard "
                "with `mregtest audit --shard K/N --packet FILE`, and merge those packets."
            )
        provenances.append(shard.provenance)
    report, unchecked = merge(settings, shards, argv)
    split = split_scenarios([shard.report for shard in shards])
    known = [f"{name} has another hash in another shard" for name in split]
    try:
        with tempfile.TemporaryDirectory(prefix="mregtest-") as folder:
            traces = _unpack_traces(shards, Path(folder)).__getitem__
            report, obstacles = packet.checked(report, traces, unchecked, known)
            provenance = _merged_provenance(report, provenances)
            line = packet.write_with(report, traces, obstacles, provenance)
    except UsageError as error:
        return AuditResult(report, [f"the packet was not written: {error}"])
    return AuditResult(report, packet_line=line)


def _unpack_traces(shards: Sequence[Shard], folder: Path) -> dict[str, Path]:
    """Write the traces that the shards' reports name into `folder`. Returns each by its hash."""
    traces: dict[str, Path] = {}
    for shard in shards:
        with _opened(shard.file) as reader:
            for digest in trace_hashes(shard.report) - traces.keys():
                # The packet could hold any text as a hash, so that is no safe file name.
                traces[digest] = folder / str(len(traces))
                traces[digest].write_bytes(_read(reader, archive.trace_member(digest)))
    return traces


def _merged_provenance(report: Report, provenances: Sequence[Provenance]) -> Provenance:
    """Return the provenance of a merged audit, from that of each shard in order.

    The first shard describes the machine, and `not_established` names any that ran on another.
    """
    first, audit = provenances[0], report["audit"]
    command = shlex.join(["mregtest", *report["argv"]])
    audits = [provenance["reproduce"][-1] for provenance in provenances]
    elsewhere = [
        f"Shard {number} differs from shard 1 in its {part}, and only shard 1 is described."
        for number, provenance in enumerate(provenances, 1)
        for part, value in _environment_of(provenance).items()
        if value != _environment_of(first)[part]
    ]
    return {
        **first,
        "time": audit["time"],
        "dirty": audit["dirty"],
        "command": command,
        "reproduce": [*first["reproduce"][:-1], *audits, command],
        "not_established": [*limits_of(report), *elsewhere],
    }


def _environment_of(provenance: Provenance) -> dict[str, object]:
    """Return what a shard ran on and with, by the words that name each part."""
    digests = provenance["sha256"]
    return {
        "platform": (provenance["platform"], provenance["machine"]),
        "Python": provenance["python"],
        "installed packages": provenance["packages"],
        "test files, cassettes or records": [
            digests.get(group) for group in ("scenarios", "cassettes", "records")
        ],
    }


def _read(reader: Reader, name: str) -> bytes:
    if name not in reader.sizes:
        raise Rejected(f"it lacks the member {name!r}")
    return b"".join(reader.chunks(name))


@contextmanager
def _opened(packet: Path) -> Iterator[Reader]:
    """Open a shard's packet, and turn each failure to read it into a usage error."""
    try:
        with packet.open("rb") as stream:
            yield Reader(stream)
    except OSError as error:
        raise UsageError(
            f"cannot unpack {packet}: {error.strerror}. Check the path and the free disk space."
        ) from error
    except Rejected as error:
        raise UsageError(
            f"{packet} is not a whole packet: {error}. Copy it again, or run that shard again."
        ) from error
