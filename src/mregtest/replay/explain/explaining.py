"""The `explain` command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from mregtest.model.progress import Progress
from mregtest.model.report import FrameEntry, Report, ScenarioEntry, fails_gate
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins
from mregtest.replay.explain.advice import advice
from mregtest.replay.explain.locating import locate
from mregtest.replay.explain.patches import Patch, SourceFile
from mregtest.replay.explain.proving import Prover
from mregtest.replay.explain.repairs import repair
from mregtest.replay.explain.sites import Finding, Place, Stack, distinct
from mregtest.replay.explain.trials import Subject
from mregtest.replay.replaying import against_records, gate_report, load_problems, replayed
from mregtest.replay.survey import Observed


@dataclass(frozen=True)
class _Explanation:
    causes: list[str]
    stacks: list[Stack]
    remarks: list[str]
    patch: Patch = field(default_factory=Patch)  # Empty unless it was proven.


def explain(
    settings: Settings,
    sources: Sequence[Source],
    plugins: Plugins,
    progress: Progress,
    *,
    apply: bool = False,
) -> Report:
    with replayed(settings, sources, plugins, progress) as done:
        judged = against_records(done.runner, done.judged)
        report = gate_report("explain", done, judged)
        entries = zip(judged, report["scenarios"], strict=True)
        unstable = [(one.scenario, entry) for one, entry in entries if entry["causes"]]
        prover = Prover(done.runner, plugins.axes)
        patched: list[tuple[Observed, ScenarioEntry, Patch]] = []
        if unstable:
            progress.stage("Explaining", len(unstable))
        for scenario, entry in unstable:
            subject = Subject(done.runner, scenario, entry["causes"], plugins.axes)
            explanation = _explain(subject, entry["causes"], prover)
            _enter(explanation, entry, report, settings.root)
            if explanation.patch:
                patched.append((scenario, entry, explanation.patch))
            progress.advance()
        if apply and _apply(patched, prover, report, settings.root):
            left = [it for it in report["scenarios"] if fails_gate(it) and not it["patch"]]
            report["exit_code"] = int(bool(left or load_problems(done.groups)))
        return report


def _explain(subject: Subject, causes: Sequence[str], prover: Prover) -> _Explanation:
    if (
        subject.scenario.group.source.kind == "command"
        and not subject.scenario.results[0]["python"]
    ):
        return _Explanation([*causes], [], [advice(axis, Finding()) for axis in causes])
    objection = None
    for thorough in (False, True):
        findings = {axis: locate(subject, axis, thorough=thorough) for axis in causes}
        if "unknown" in findings and findings["unknown"].culprits:
            findings["address"] = findings.pop("unknown")
        stacks = _interleaved([finding.stacks for finding in findings.values()])
        patches = [repair(finding.culprits) for finding in findings.values()]
        if not all(patches):
            break
        patch = reduce(Patch.__or__, patches)
        objection = prover.objection(subject.scenario, patch)
        if objection is None:
            return _Explanation(sorted(findings), stacks, [], patch)
    remarks = [advice(axis, finding) for axis, finding in findings.items()]
    if objection is not None:
        remarks.insert(0, f"There is no patch, since the mechanical fix {objection}.")
    return _Explanation(sorted(findings), stacks, remarks)


def _interleaved(rankings: Sequence[Sequence[Stack]]) -> list[Stack]:
    """The likeliest site of each cause comes before the second of any."""
    ranks = [(rank, stack) for ranking in rankings for rank, stack in enumerate(ranking)]
    return distinct(stack for _, stack in sorted(ranks, key=lambda pair: pair[0]))


def _enter(explanation: _Explanation, entry: ScenarioEntry, report: Report, root: Path) -> None:
    def frame(place: Place) -> FrameEntry:
        path = shown_path(place.path, root)
        if path not in report["sources"] and (file := SourceFile.read(place.path)):
            report["sources"][path] = file.text
        return {"path": path, "line": place.line}

    entry["causes"] = explanation.causes
    entry["sites"] = [
        {"path": stack[0]["path"], "line": stack[0]["line"], "stack": stack}
        for stack in ([*map(frame, places)] for places in explanation.stacks)
    ]
    entry["patch"] = explanation.patch.diff(root) or None
    _remark(entry, *explanation.remarks)


def _remark(entry: ScenarioEntry, *sentences: str) -> None:
    entry["reason"] = " ".join(filter(None, [entry["reason"], *sentences])) or None


def _apply(
    patched: Sequence[tuple[Observed, ScenarioEntry, Patch]],
    prover: Prover,
    report: Report,
    root: Path,
) -> bool:
    """Patches are proven once more together, since that is how they are written."""
    whole = reduce(Patch.__or__, (patch for _, _, patch in patched), Patch())
    if not whole:
        report["warnings"].append("There is no patch to apply, so nothing was written.")
        return False
    for scenario, _, _ in patched:
        if objection := prover.objection(scenario, whole):
            report["warnings"].append(
                f"Nothing was written: for {scenario.name}, all the patches as one {objection}. "
                "Apply them one scenario at a time."
            )
            return False
    whole.write()
    for _, entry, patch in patched:
        paths = sorted(shown_path(file.path, root) for file in patch.files)
        _remark(entry, f"The patch was written to {', '.join(paths)}.")
    return True
