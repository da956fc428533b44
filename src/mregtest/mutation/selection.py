"""Which mutants a run takes: those in changed code under `--since`, a share under `--shard`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mregtest.model.mutant import Mutant
from mregtest.model.report import Report
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.fingerprints import digest
from mregtest.project.files import shown_path
from mregtest.project.since import changed_lines

# The settings that can change a verdict and do not depend on the machine.
_SHARED_SETTINGS = (
    *("runs", "default_runs", "min_runs", "seed", "default_seed", "world_seed", "world"),
    *("oracle", "strict", "reference", "search", "step_limit", "time_limit", "memory_limit"),
)


class Selection:
    def __init__(self, config: MutationConfig) -> None:
        self.config = config  # Narrowed to the files that need to be searched for mutants.
        self._changed: dict[str, list[range]] | None = None
        root, since = config.settings.root, config.settings.since
        if since is not None:
            changed = changed_lines(root, since, config.files)
            self._changed = {shown_path(file, root): lines for file, lines in changed.items()}
            self.config = replace(config, files=list(changed))

    def pick(self, found: Sequence[Mutant]) -> list[Mutant]:
        whole = self._whole(found)
        return [whole[position] for position in self._positions(len(whole))]

    def mark(self, report: Report, found: Sequence[Mutant]) -> None:
        """Give the report of a shard what `merge` needs to put it in its place."""
        if shard := self.config.settings.shard:
            whole = self._whole(found)
            report["shard"] = {
                "index": shard[0],
                "count": shard[1],
                "plan": self._plan(whole, report),
                "positions": list(self._positions(len(whole))),
            }

    def _whole(self, found: Sequence[Mutant]) -> list[Mutant]:
        if self._changed is None:
            return list(found)
        return [
            mutant
            for mutant in found
            if any(
                lines.start <= mutant.span.end_line and mutant.span.line < lines.stop
                for lines in self._changed.get(mutant.path, ())
            )
        ]

    def _positions(self, total: int) -> range:
        # Neighbours cost about the same, so dealing them out in turn balances the time too.
        index, count = self.config.settings.shard or (1, 1)
        return range(index - 1, total, count)

    def _plan(self, whole: Sequence[Mutant], report: Report) -> str:
        """It holds no absolute path, since each shard may have its own."""
        config, settings = self.config, self.config.settings
        files = {*map(Path, config.audited), *scenario_files(settings.root, report)}
        return digest(
            report["version"],
            sys.version_info[:2],
            [mutant.id for mutant in whole],
            [getattr(settings, name) for name in _SHARED_SETTINGS],
            [sorted(names) for names in (settings.pin, settings.live, settings.ignore)],
            [
                (it.kind, it.ignore, it.pin, [Path(word).name for word in it.arguments])
                for it in config.sources
            ],
            sorted(Path(name).name for name in settings.plugins),
            sorted(_text_digest(file) for file in files),
        )


def scenario_files(root: Path, report: Report) -> set[Path]:
    named = (re.match(r"(.+?\.py):", entry["name"]) for entry in report["scenarios"])
    return {file for file in {root / found[1] for found in named if found} if file.is_file()}


def _text_digest(file: Path) -> str:
    return digest(file.read_bytes().replace(b"\r\n", b"\n"))
