"""`verify --rerun`: runs the claims of a verified packet again, in a checkout."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.audit.stability_check import check_stability, with_stability
from mregtest.judge.config import MutationConfig, open_config
from mregtest.judge.decisions import Decisions
from mregtest.judge.judging import open_judging
from mregtest.mutate.report import build_report
from mregtest.mutate.selection import find_mutants
from mregtest.packets.provenance import RERUN_OPTIONS
from mregtest.packets.verification import Verified
from mregtest.project.config import load_settings
from mregtest.project.plugins import Plugins
from mregtest.project.pyproject import find_root
from mregtest.project.settings import Command
from mregtest.replay.targets import resolve
from mregtest.reports.progress import Progress
from mregtest.reports.schema import CAUGHT, Report
from mregtest.reports.scoring import blocks_audit


def rerun(packet: Verified, cwd: Path, progress: Progress) -> list[str]:
    """Return each way in which this checkout does not confirm the packet."""
    root, recipe = find_root(cwd), packet.provenance["recipe"]
    folder = (root / recipe["folder"]).resolve()
    if differences := list(_changed_files(packet, root)):
        return differences
    if not (folder.is_relative_to(root) and folder.is_dir()):
        raise UsageError(f"{root} has no folder {recipe['folder']}. Run in the audited checkout.")
    options = {name: recipe["options"].get(name) for name in RERUN_OPTIONS}
    settings = replace(
        load_settings(folder, options),
        operators=tuple(packet.report["operators"]),
        fresh_world_seed=packet.report["audit"]["fresh_world_seed"],
        test_trace_format=packet.report["settings"].get("test_trace_format", 1),
        no_cache=True,
    )
    typed = Command(argv=tuple(recipe["argv"]), output=tuple(recipe["output"]))
    sources = resolve(settings, folder, recipe["targets"], typed if typed.argv else None)
    plugins = Plugins(settings.root, settings.plugins)
    with open_config(settings, folder, recipe["paths"], sources, plugins, progress) as config:
        if differences := list(_changed_sources(packet, config)):
            return differences
        return list(_failed_claims(packet, _audit_again(packet, config)))


def _digests(file: Path) -> set[str]:
    """Return the digests of a file as it is, and with each kind of line end that git may give."""
    content = file.read_bytes()
    plain = content.replace(b"\r\n", b"\n")
    forms = content, plain, plain.replace(b"\n", b"\r\n")
    return {hashlib.sha256(form).hexdigest() for form in forms}


def _changed_files(packet: Verified, root: Path) -> Iterator[str]:
    """Yield a message for each file of the project that is not the one that was audited."""
    for group in ("sources", "scenarios", "cassettes"):
        for name, digest in packet.provenance["sha256"].get(group, {}).items():
            if Path(name).is_absolute():
                continue
            if not (root / name).is_file():
                yield f"{name} is missing from this checkout"
            elif digest not in _digests(root / name):
                yield f"{name} differs from the file that was audited"


def _changed_sources(packet: Verified, config: MutationConfig) -> Iterator[str]:
    """Yield a message for each audited source file whose content is in no file here.

    An installed package lies elsewhere on each machine, so its paths cannot be compared.
    """
    here = {digest for file in config.audited for digest in _digests(Path(file))}
    for name, digest in packet.provenance["sha256"].get("sources", {}).items():
        if digest not in here:
            yield f"{name} differs from the file that was audited"


def _audit_again(packet: Verified, config: MutationConfig) -> Report:
    """Replay the scenarios, and judge each caught mutant in the worlds that caught it.

    The shards of a merged audit may each have had their own fresh worlds.
    """
    settings = config.settings
    caught: dict[int | None, set[str]] = defaultdict(set)
    for mutant in packet.report["mutants"]:
        if mutant["verdict"] in CAUGHT:
            seed = int((mutant["world"] or f"{settings.world_seed}:").partition(":")[0])
            is_fixed = seed == settings.world_seed
            caught[settings.fresh_world_seed if is_fixed else seed].add(mutant["id"])
    report = _report_on(config, caught.pop(settings.fresh_world_seed, set()))
    for fresh_seed, ids in caught.items():
        other = _report_on(
            replace(config, settings=replace(settings, fresh_world_seed=fresh_seed)), ids
        )
        entries = {entry["id"]: entry for entry in other["mutants"] if entry["id"] in ids}
        report["mutants"] = [entries.get(entry["id"], entry) for entry in report["mutants"]]
    return report


def _report_on(config: MutationConfig, ids: set[str]) -> Report:
    """Check stability, judge the mutants that have these ids, and return the report."""
    selection = find_mutants(config)
    chosen = [mutant for mutant in selection.discovery.mutants if mutant.id in ids]
    with open_judging(config, chosen, is_thorough=True) as judging:
        baseline = judging.baseline
        baseline.complete()
        checked_scenarios = check_stability(config, baseline)
        decisions = judging.judge(chosen) if baseline.refusal() is None else Decisions()
        report = build_report("audit", config, selection, baseline, decisions)
        return with_stability(report, checked_scenarios, config, baseline)


def _failed_claims(packet: Verified, again: Report) -> Iterator[str]:
    """Yield a message for each claim of the packet that the new report does not confirm."""
    scenarios = {scenario["name"]: scenario for scenario in again["scenarios"]}
    claimed = {claim["scenario"]: claim["hash"] for claim in packet.claims["stable"]}
    for name in sorted(claimed.keys() - scenarios.keys()):
        yield f"{name} is not in this checkout"
    for name, now in scenarios.items():
        if blocks_audit(now) or (name in claimed and now["verdict"] != "stable"):
            yield f"{name} is now {now['verdict']}"
        elif name in claimed and now["hashes"][0] != claimed[name]:
            yield f"{name} now has the hash {now['hashes'][0][:12]}, not {claimed[name][:12]}"
    verdicts = {mutant["id"]: mutant["verdict"] for mutant in again["mutants"]}
    for mutant in packet.report["mutants"]:
        verdict = verdicts.get(mutant["id"], "gone")
        if mutant["verdict"] in CAUGHT and verdict not in CAUGHT:
            yield f"mutant {mutant['id']} was caught, and is now {verdict or 'not run'}"
    yield from (
        f"mutant {name} is in this checkout, but not in the packet"
        for name in left_out(packet.report, packet.provenance["sha256"]["sources"], again)
    )


def left_out(audit: Report, audited_files: Container[str], again: Report) -> list[str]:
    """Return the ids of the mutants that an audit should have had, and has not.

    Another release may make more mutants of the same file, which says nothing against the audit.
    """
    if audit["settings"]["since"] or "shard" in audit:
        return []
    listed = {mutant["id"] for mutant in audit["mutants"]}
    return [
        mutant["id"]
        for mutant in again["mutants"]
        if mutant["id"] not in listed
        if audit["version"] == again["version"] or mutant["path"] not in audited_files
    ]
