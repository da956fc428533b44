"""The `explain` command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from mregtest.engine.pool import WorkerPool
from mregtest.explain.advice import advice, general_advice
from mregtest.explain.experiment_runs import UnstableScenario
from mregtest.explain.ownership import is_project_file
from mregtest.explain.patch_tester import PatchTester
from mregtest.explain.patches import Patch, SourceFile
from mregtest.explain.repairs import repair
from mregtest.explain.site_finder import locate
from mregtest.explain.sites import SiteFinding, SourceLine, Stack, distinct
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.command import replay_report, replayed
from mregtest.replay.groups import ScenarioRuns
from mregtest.replay.loading import uncollected_files
from mregtest.replay.record_changes import against_records
from mregtest.reports.progress import Progress
from mregtest.reports.schema import FrameEntry, Report, ScenarioEntry, is_failing
from mregtest.worker.protocol.source import ScenarioSource


@dataclass(frozen=True)
class _Explanation:
    """What the report will say about one unstable scenario."""

    causes: list[str]
    stacks: list[Stack]
    remarks: list[str]
    patch: Patch = field(default_factory=Patch)  # Empty unless it passed its tests.


def explain(
    settings: Settings,
    sources: Sequence[ScenarioSource],
    plugins: Plugins,
    progress: Progress,
    *,
    apply: bool = False,
) -> Report:
    """Replay the sources, and add sites and a patch to the entry of each unstable scenario.

    With `apply`, the patches are also written to the files.
    """
    with replayed(settings, sources, plugins, progress) as done:
        judged = against_records(done.runner, done.judged)
        report = replay_report("explain", done, judged)
        entries = zip(judged, report["scenarios"], strict=True)
        to_explain = [(judgement, entry) for judgement, entry in entries if entry["causes"]]
        tester = PatchTester(done.runner, plugins.axes)
        patched: list[tuple[ScenarioRuns, ScenarioEntry, Patch]] = []
        if to_explain:
            progress.stage("Explaining", len(to_explain))
        for judgement, entry in to_explain:
            try:
                unstable = UnstableScenario(done.runner, judgement, entry["causes"], plugins.axes)
                explanation = _explain(unstable, entry["causes"], tester)
            except Exception as error:  # The verdict is already known, and must still be reported.
                explanation = _failed_search(entry["causes"], error)
            _add_to_report(explanation, entry, report, done.runner.pool)
            if explanation.patch:
                patched.append((judgement.scenario, entry, explanation.patch))
            progress.advance()
        if apply and (fixed := _apply(patched, tester, report, settings.root)):
            left = [
                entry for entry in report["scenarios"] if is_failing(entry) and entry not in fixed
            ]
            report["exit_code"] = int(bool(left or uncollected_files(done.groups)))
        return report


def _explain(
    unstable: UnstableScenario, causes: Sequence[str], tester: PatchTester
) -> _Explanation:
    """Find the sites of each cause, and test a patch for them.

    If the patch is rejected, the search is made once more, in every world.
    """
    is_command = unstable.scenario.group.source.kind == "command"
    if is_command and not unstable.scenario.results[0]["python"]:
        return _Explanation([*causes], [], [advice(axis, SiteFinding()) for axis in causes])
    objection, at_start = None, unstable.runner.pool.workspace.copy.at_start
    for thorough in (False, True):
        findings = locate(unstable, causes, thorough=thorough)
        axes = {site.axis for finding in findings.values() for site in finding.faulty_sites}
        named = sorted({*findings, *axes})
        stacks = _interleaved([finding.stacks for finding in findings.values()])
        patches = [repair(finding.faulty_sites, at_start) for finding in findings.values()]
        if not all(patches):
            break
        patch = reduce(Patch.__or__, patches)
        objection = tester.objection(unstable.scenario, patch)
        if objection is None:
            return _Explanation(named, stacks, [_tested_with(tester, patch)], patch)
    remarks = [advice(axis, finding) for axis, finding in findings.items()]
    if objection is not None:
        remarks.insert(0, f"There is no patch, since the mechanical fix {objection}.")
    return _Explanation(named, stacks, remarks)


def _tested_with(tester: PatchTester, patch: Patch) -> str:
    """Return the sentence that says how far the project's tests checked the patch."""
    passed = tester.tests.result(patch).passed
    if not passed:
        return "No test of the project checks the patch, so other uses of that code are untested."
    return f"The project's tests were run with the patch: {passed} passed."


def _failed_search(causes: Sequence[str], error: Exception) -> _Explanation:
    """Return an explanation with no sites, which gives the error and general advice."""
    last_line = str(error).strip().rpartition("\n")[2]
    failure = f"The search for sites failed ({type(error).__name__}: {last_line})."
    return _Explanation([*causes], [], [failure, *map(general_advice, causes)])


def _interleaved(rankings: Sequence[Sequence[Stack]]) -> list[Stack]:
    """Merge rankings so that the likeliest site of each cause precedes the second of any."""
    ranks = [(rank, stack) for ranking in rankings for rank, stack in enumerate(ranking)]
    return distinct(stack for _, stack in sorted(ranks, key=lambda pair: pair[0]))


def _add_to_report(
    explanation: _Explanation, entry: ScenarioEntry, report: Report, pool: WorkerPool
) -> None:
    """Fill in a scenario's entry, and add the text of the files that it names to the report."""
    root, at_start = pool.config.settings.root, pool.workspace.copy.at_start

    def frame(place: SourceLine) -> FrameEntry:
        path = shown_path(place.path, root)
        if path not in report["sources"] and (file := SourceFile.read(place.path, at_start)):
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
    """Append sentences to an entry's reason."""
    entry["reason"] = " ".join(filter(None, [entry["reason"], *sentences])) or None


def _apply(
    patched: Sequence[tuple[ScenarioRuns, ScenarioEntry, Patch]],
    tester: PatchTester,
    report: Report,
    root: Path,
) -> list[ScenarioEntry]:
    """Write the patches that change only the project's files, and return their scenarios' entries.

    The patches are tested once more together, since that is how they are written.
    """
    own = []
    for scenario, entry, patch in patched:
        foreign = sorted(file.path for file in patch.files if not is_project_file(file.path, root))
        if foreign:
            _remark(
                entry,
                f"The patch was not written, since {shown_path(foreign[0], root)} is installed or "
                "outside the project. Apply it to that package's source, or send it upstream.",
            )
        else:
            own.append((scenario, entry, patch))
    whole = reduce(Patch.__or__, (patch for _, _, patch in own), Patch())
    if not whole:
        report["warnings"].append("There is no patch to apply, so nothing was written.")
        return []
    for scenario, _, _ in own:
        if objection := tester.objection(scenario, whole):
            report["warnings"].append(
                f"Nothing was written: for {scenario.name}, all the patches as one {objection}. "
                "Apply them one scenario at a time."
            )
            return []
    whole.write()
    for _, entry, patch in own:
        paths = sorted(shown_path(file.path, root) for file in patch.files)
        _remark(entry, f"The patch was written to {', '.join(paths)}.")
    return [entry for _, entry, _ in own]
