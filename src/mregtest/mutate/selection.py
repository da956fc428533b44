"""Finds the mutants, and picks those that a run takes under `--since` and `--shard`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.judge.baseline import Baseline
from mregtest.judge.config import MutationConfig
from mregtest.mutants.discovery import Discovery, discover
from mregtest.mutants.mutant import Mutant
from mregtest.mutate.accepted import AcceptedFile, with_accepted
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.project.since import changed_lines
from mregtest.replay.mutant_entries import mutant_entry
from mregtest.reports.schema import Report

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """The mutants of one run, and those that they were picked from."""

    discovery: Discovery
    searched: set[str]  # The files that were searched, as reports show them.
    in_scope: list[Mutant]  # Those in changed code under `--since`, and else all.
    positions: range  # Of this shard's mutants among those in scope.

    @property
    def mutants(self) -> list[Mutant]:
        return [self.in_scope[position] for position in self.positions]

    def with_accepted(
        self, report: Report, accepted: AcceptedFile, root: Path, baseline: Baseline | None
    ) -> Report:
        """Return a report on these mutants with its accepted misses and tests marked."""
        found = (
            [mutant_entry(mutant) for mutant in self.discovery.mutants] if accepted.misses else []
        )
        agreeing = baseline.agreeing_tests() if baseline and accepted.tests else ()
        return with_accepted(
            report, accepted, root, found, self.discovery.sources, self.searched, agreeing
        )


def find_mutants(config: MutationConfig) -> Selection:
    """Apply the operators to the files, and pick this run's mutants."""
    settings, files, changed = config.settings, config.files, None
    if settings.since is not None:
        lines_by_file = changed_lines(settings.root, settings.since, files)
        changed = {shown_path(file, settings.root): lines for file, lines in lines_by_file.items()}
        files = list(lines_by_file)
    root, at_start = settings.root, config.workspace.copy.at_start
    with config.timed("discovery"):
        config.progress.stage("Finding mutants", 0)
        discovery = discover(
            [at_start(file) if file.is_relative_to(root) else file for file in files],
            root=at_start(root),
            operators=settings.operators,
            plugins=config.plugins,
            jobs=settings.jobs,
            memo=None if settings.no_cache else config.cache,
        )
        found = [_filtered(mutant, config.plugins) for mutant in discovery.mutants]
    if not (found or settings.since or settings.shard):
        raise UsageError("\n".join([_no_mutants(len(files), settings), *discovery.warnings]))
    in_scope = found if changed is None else in_changed_lines(found, changed)
    if settings.since and not (in_scope or settings.shard):
        config.progress.note(f"No mutant lies in code that changed since {settings.since}.")
    # Neighbours cost about the same, so taking every N-th one also balances the shards' time.
    index, count = settings.shard or (1, 1)
    positions = range(index - 1, len(in_scope), count)
    logger.info("found %d mutants in %d files, and took %d", len(found), len(files), len(positions))
    searched = {shown_path(file, settings.root) for file in files}
    return Selection(replace(discovery, mutants=found), searched, in_scope, positions)


def _no_mutants(files: int, settings: Settings) -> str:
    """Return the message for code in which no operator matches, with the next step."""
    problem = f"no operator matches in the {files} file{'' if files == 1 else 's'}"
    if settings.operators:
        return f"{problem}. Try other files, or more operators: --operators determinism,classic."
    return (
        f"{problem}: this code has no sort, seed, clamp, clock or lock for a regression to undo. "
        "Run `mregtest replay` to check that it is deterministic, or add --operators classic to "
        "see how well its tests notice other mistakes."
    )


def in_changed_lines(mutants: Sequence[Mutant], changed: Mapping[str, list[range]]) -> list[Mutant]:
    """Return the mutants that touch one of these lines, which are listed by shown path."""
    return [
        mutant
        for mutant in mutants
        if any(
            lines.start <= mutant.span.end_line and mutant.span.line < lines.stop
            for lines in changed.get(mutant.path, ())
        )
    ]


def _filtered(mutant: Mutant, plugins: Plugins) -> Mutant:
    """Return the mutant, marked as ignored if a plugin's filter gives a reason."""
    if mutant.ignored is not None or not plugins.names:
        return mutant
    for plugin, reason in plugins.call("mregtest_filter_mutant", mutant=mutant_entry(mutant)):
        if not isinstance(reason, str) or not reason:
            raise UsageError(
                f"plugin {plugin} answered {reason!r} from mregtest_filter_mutant. "
                "Return a reason to ignore the mutant, or None to keep it."
            )
        return replace(mutant, ignored=reason)
    return mutant
