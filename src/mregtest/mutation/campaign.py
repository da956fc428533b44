"""The stages of one mutation run: discovery, baseline, judging and the report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from time import monotonic

from mregtest.discovery import Discovery, discover
from mregtest.engine.pool import WorkerPool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.engine.workspace import Workspace
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.planning import locate
from mregtest.model.report import Report
from mregtest.model.verdicts import Ignored
from mregtest.mutation.baseline import Baseline, run_baseline
from mregtest.mutation.cache import TrialCache
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.entries import mutant_entry
from mregtest.mutation.judging import Judge, Judgement
from mregtest.mutation.snapshot import ProjectSnapshot
from mregtest.project.files import shown_path
from mregtest.replay.command import load_problems
from mregtest.replay.entries import FEW_RUNS_WARNING, new_report, scenario_entry
from mregtest.replay.runs import Runner
from mregtest.replay.survey import has_few_runs
from mregtest.runtime.axes.environment import missing_axes


@contextmanager
def campaign(config: MutationConfig, *, keep_traces: bool = False) -> Iterator["Campaign"]:
    """With `keep_traces`, the workspace holds both traces of each flagged mutant."""
    with ExitStack() as resources:
        yield Campaign(config, resources, keep_traces)


class Campaign:
    """Each stage is carried out when it is first needed."""

    def __init__(self, config: MutationConfig, resources: ExitStack, keep_traces: bool) -> None:
        self.config = config
        self.settings = config.settings
        self.timings: dict[str, float] = {}
        self._resources = resources
        self.keep_traces = keep_traces
        self._snapshot = ProjectSnapshot(config.settings, config.audited)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = monotonic()
        yield
        self.timings[stage] = round(self.timings.get(stage, 0) + monotonic() - started, 3)

    @cached_property
    def discovery(self) -> Discovery:
        config, settings = self.config, self.settings
        with self._timed("discovery"):
            config.progress.stage("Finding mutants", 0)
            found = discover(
                config.files,
                root=settings.root,
                operators=settings.operators,
                plugins=config.plugins,
                jobs=settings.jobs,
                memo=None if settings.no_cache else config.store,
            )
            return replace(found, mutants=[self._filtered(mutant) for mutant in found.mutants])

    def _filtered(self, mutant: Mutant) -> Mutant:
        if mutant.ignored is None and self.config.plugins.names:
            answers = self.config.plugins.call(
                "mregtest_filter_mutant", mutant=mutant_entry(mutant)
            )
            for plugin, reason in answers:
                if not isinstance(reason, str) or not reason:
                    raise UsageError(
                        f"plugin {plugin} answered {reason!r} from mregtest_filter_mutant. "
                        "Return a reason to ignore the mutant, or None to keep it."
                    )
                return replace(mutant, ignored=reason)
        return mutant

    @cached_property
    def runner(self) -> Runner:
        config, by_trace = self.config, self.settings.oracle == "trace"
        setup = PoolConfig(
            self.settings, config.packages, config.plugins.for_runtime, config.audited, by_trace
        )
        workspace = self._resources.enter_context(Workspace())
        pool = self._resources.enter_context(WorkerPool(workspace, setup))
        # Plain pytest runs each test once.
        return Runner(pool, probes="statements", later_calls=by_trace)

    @cached_property
    def baseline(self) -> Baseline:
        config = self.config
        with self._timed("baseline"):
            return run_baseline(self.runner, config.sources, config.plugins.axes, config.progress)

    @cached_property
    def cache(self) -> TrialCache | None:
        if not self.config.may_cache:
            return None
        if error := self._snapshot.listing_error:
            self.config.progress.note(f"Going on without the cache: {error}")
            return None
        return TrialCache(self.config, self._snapshot)

    @cached_property
    def _judge(self) -> Judge:
        pool, progress = self.runner.pool, self.config.progress
        return Judge(pool, self.baseline, self.cache, progress, keep_traces=self.keep_traces)

    def judge(self, mutants: Sequence[Mutant]) -> Judgement:
        """It may be called again with other mutants. The baseline must not have been refused."""
        code, judge = self.config.code, self._judge
        with self._timed("mutants"):
            live = [mutant for mutant in mutants if mutant.ignored is None]
            judgement = judge.judge([locate(it, code.source_map(it.path)) for it in live])
            if self.cache:
                self.cache.save()
        for mutant in mutants:
            if mutant.ignored is not None:
                judgement.verdicts[mutant.id] = Ignored(mutant.ignored)
        if not code.is_current():
            raise UsageError("the code under audit was edited during the run. Run again.")
        return judgement

    def listing(self, command: str, mutants: Sequence[Mutant]) -> Report:
        report = new_report(self.settings, command, [it.name for it in self.config.packages])
        paths = {mutant.path for mutant in mutants}
        report["mutants"] = [mutant_entry(mutant) for mutant in mutants]
        report["operators"] = self.discovery.operators
        report["sources"] = {k: text for k, text in self.discovery.sources.items() if k in paths}
        report["warnings"] = list(self.discovery.warnings)
        report["timings"] = self.timings
        return report

    def report(self, command: str, mutants: Sequence[Mutant], judgement: Judgement) -> Report:
        """Mutants that were not judged have no verdict. The report is not yet scored."""
        baseline, report = self.baseline, self.listing(command, mutants)
        groups = [suite.group for suite in baseline.suites]
        report["mutants"] = [mutant_entry(it, judgement.verdicts.get(it.id)) for it in mutants]
        for judged in baseline.judged:
            entry = scenario_entry(self.settings, judged)
            reliance = baseline.reliance[entry["name"]]
            entry["trust"], entry["reason"] = reliance.trust, reliance.reason or entry["reason"]
            report["scenarios"].append(entry)
        report["work"] = {kind: judgement.work[kind] for kind in ("run", "cached", "pruned")}
        report["few_runs"] = has_few_runs(self.settings, groups)
        warnings = report["warnings"]
        warnings += [FEW_RUNS_WARNING] * report["few_runs"] + load_problems(groups)
        warnings += [
            f"{name} differed from its baseline with no mutant in place, so it was not believed."
            for name in sorted(judgement.flaky)
        ]
        warnings += [
            f"{suite.source.label} runs no Python that can import mregtest, so no mutant reaches "
            "it. Run it with the Python in which mregtest is installed."
            for suite in baseline.suites
            if suite.source.kind == "command"
            and not any(result["python"] for result in suite.group.runs[0].sequence)
        ]
        if changed := self._snapshot.changed_files():
            first = shown_path(changed[0], self.settings.root)
            others = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
            warnings.append(
                f"{first}{others} changed during the run, so later results were not cached. "
                "If a test depends on that change, run again."
            )
        if missing := missing_axes(python=True):
            warnings.append(f"This system cannot vary {', '.join(missing)}.")
        if baseline.refusal is not None:
            report["exit_code"] = 3
            warnings.append(f"No usable baseline: {baseline.refusal}")
        return report
