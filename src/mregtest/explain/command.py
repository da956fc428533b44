"""The `explain` command."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from mregtest._interleaving import interleaved
from mregtest.engine.pool import WorkerPool
from mregtest.explain.advice import advice, general_advice
from mregtest.explain.experiment_runs import UnstableScenario
from mregtest.explain.ownership import is_project_file
from mregtest.explain.patch_tester import PatchTester
from mregtest.explain.patches import Patch, SourceFile
from mregtest.explain.repairs import repair
from mregtest.explain.site_finder import locate
from mregtest.explain.sites import SiteFinding, Stack, distinct
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.command import replay_report, replayed
from mregtest.replay.groups import ScenarioRuns
from mregtest.replay.loading import uncollected_files
from mregtest.replay.record_changes import against_records
from mregtest.reports.progress import Progress
from mregtest.reports.schema import (
    FrameEntry,
    Report,
    ScenarioEntry,
    SiteEntry,
    is_failing,
    with_remarks,
    with_warnings,
)
from mregtest.worker.protocol.source import ScenarioSource


@dataclass(frozen=True)
class _Explanation:
    """What the report will say about one unstable scenario."""

    causes: list[str]
    stacks: list[Stack]
    remarks: list[str]
    patch: Patch = field(default_factory=Patch)  # Empty unless it passed its tests.


@dataclass(frozen=True)
class _Applied:
    """What came of writing the patches."""

    remarks: Mapping[str, str] = field(default_factory=dict)  # By the scenario's name.
    warnings: Sequence[str] = ()
    fixed: Collection[str] = ()  # The scenarios whose patches were written.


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
        root, entries = settings.root, {entry["name"]: entry for entry in report["scenarios"]}
        to_explain = [one for one in judged if entries[one.scenario.name]["causes"]]
        tester = PatchTester(done.runner, plugins.axes)
        stacks: list[Stack] = []
        patched: list[tuple[ScenarioRuns, Patch]] = []
        if to_explain:
            progress.stage("Explaining", len(to_explain))
        for judgement in to_explain:
            name = judgement.scenario.name
            causes = entries[name]["causes"]
            try:
                unstable = UnstableScenario(done.runner, judgement, causes, plugins.axes)
                explanation = _explain(unstable, causes, tester)
            except Exception as error:  # The verdict is already known, and must still be reported.
                explanation = _failed_search(causes, error)
            entries[name] = _explained(entries[name], explanation, root)
            stacks += explanation.stacks
            if explanation.patch:
                patched.append((judgement.scenario, explanation.patch))
            progress.advance()
        texts = _texts_of(stacks, done.runner.pool)
        applied = _apply(patched, tester, root) if apply else _Applied()
        for name, remark in applied.remarks.items():
            entries[name] = with_remarks(entries[name], remark)
        report = report | {"scenarios": [*entries.values()], "sources": texts}
        if applied.fixed:
            left = [one for one in entries if is_failing(entries[one]) and one not in applied.fixed]
            report = report | {"exit_code": int(bool(left or uncollected_files(done.groups)))}
        return with_warnings(report, applied.warnings)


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
        # The likeliest site of each cause comes before the second of any.
        stacks = distinct(interleaved(finding.stacks for finding in findings.values()))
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


def _explained(entry: ScenarioEntry, explanation: _Explanation, root: Path) -> ScenarioEntry:
    def site(places: Stack) -> SiteEntry:
        stack: list[FrameEntry] = [
            {"path": shown_path(place.path, root), "line": place.line} for place in places
        ]
        return {"path": stack[0]["path"], "line": stack[0]["line"], "stack": stack}

    return with_remarks(entry, *explanation.remarks) | {
        "causes": explanation.causes,
        "sites": [*map(site, explanation.stacks)],
        "patch": explanation.patch.diff(root) or None,
    }


def _texts_of(stacks: Sequence[Stack], pool: WorkerPool) -> dict[str, str]:
    """Return the text of each file that the stacks name, by its path in the report."""
    root, at_start = pool.config.settings.root, pool.workspace.copy.at_start
    paths = dict.fromkeys(place.path for stack in stacks for place in stack)
    files = {path: SourceFile.read(path, at_start) for path in paths}
    return {shown_path(path, root): file.text for path, file in files.items() if file}


def _apply(
    patched: Sequence[tuple[ScenarioRuns, Patch]], tester: PatchTester, root: Path
) -> _Applied:
    """Write the patches that change only the project's files.

    The patches are tested once more together, since that is how they are written.
    """
    own, remarks = [], {}
    for scenario, patch in patched:
        foreign = sorted(file.path for file in patch.files if not is_project_file(file.path, root))
        if foreign:
            remarks[scenario.name] = (
                f"The patch was not written, since {shown_path(foreign[0], root)} is installed or "
                "outside the project. Apply it to that package's source, or send it upstream."
            )
        else:
            own.append((scenario, patch))
    whole = reduce(Patch.__or__, (patch for _, patch in own), Patch())
    if not whole:
        return _Applied(remarks, ["There is no patch to apply, so nothing was written."])
    for scenario, _ in own:
        if objection := tester.objection(scenario, whole):
            warning = (
                f"Nothing was written: for {scenario.name}, all the patches as one {objection}. "
                "Apply them one scenario at a time."
            )
            return _Applied(remarks, [warning])
    whole.write()
    for scenario, patch in own:
        paths = sorted(shown_path(file.path, root) for file in patch.files)
        remarks[scenario.name] = f"The patch was written to {', '.join(paths)}."
    return _Applied(remarks, fixed=[scenario.name for scenario, _ in own])
