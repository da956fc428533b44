"""The mutants that `show` and `accept` can name: those of the last run or listing."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mregtest._errors import UsageError, nearest
from mregtest.project.cache_file import CacheFile
from mregtest.project.files import shown_path
from mregtest.project.settings import Settings
from mregtest.reports.progress_bar import print_note
from mregtest.reports.schema import MutantEntry, Report, is_failing

if TYPE_CHECKING:  # `show` must start quickly.
    from mregtest.judge.config import MutationConfig

_KEPT_OPTIONS = ("plugins", "seed", "world_seed", "pin", "live", "ignore")
_JUDGED, _LISTED = "last judged run", "last listed run"
_NO_RUN = "there are no mutants yet. Run `mregtest mutate` first."


class LastRun(NamedTuple):
    """What is stored of a run, for `show` and `accept`."""

    mutants: list[MutantEntry]
    stale: list[str]  # The ids of accepted misses and tests.
    failing_tests: list[str]
    sources: dict[str, str]
    causes: Mapping[str, list[str]] = {}  # Of the failing tests, where the run sought them.
    # What `suggest` needs in order to run the same tests on the same code.
    packages: Sequence[str] = ()
    tests: Sequence[str] = ()
    options: Mapping[str, object] = {}
    with_tests: Sequence[str] = ()  # The ids of the misses for which it has added tests since.


def open_cache(settings: Settings) -> CacheFile:
    return CacheFile(settings.state_folder, print_note)


def remember_mutants(
    cache: CacheFile, report: Report, config: MutationConfig | None = None, *, judged: bool
) -> None:
    tests = [one for one in report["scenarios"] if one["kind"] == "test" and one["hashes"]]
    failing = [test["name"] for test in tests if is_failing(test) and test["verdict"] != "changed"]
    causes = {test["name"]: test["causes"] for test in tests if test["causes"]}
    run = LastRun(report["mutants"], report["stale_accepted"], failing, report["sources"], causes)
    if config is not None:
        run = run._replace(**_scope(config))
    cache.put(_JUDGED if judged else _LISTED, json.dumps(run).encode())


def remember_added_tests(settings: Settings, run: LastRun, ids: Sequence[str]) -> None:
    with open_cache(settings) as cache:
        cache.put(_JUDGED, json.dumps(run._replace(with_tests=[*run.with_tests, *ids])).encode())


def _scope(config: MutationConfig) -> dict[str, Any]:
    settings, root = config.settings, config.settings.root
    return {
        "packages": [shown_path(package.location, root) for package in config.packages],
        "tests": config.pytest_arguments,
        "options": {name: getattr(settings, name) for name in _KEPT_OPTIONS},
    }


def _recall(settings: Settings, *keys: str, required: bool = True) -> list[LastRun]:
    with open_cache(settings) as cache:
        stored = [cache.get(key) for key in keys] if cache.path.exists() else []
    if required and not any(stored):
        raise UsageError(_NO_RUN)
    return [LastRun(*json.loads(value)) for value in stored if value]


def last_run(settings: Settings, *, required: bool = True) -> LastRun:
    """Return the last run. With none it is an error if `required`, and else an empty one."""
    return next(iter(_recall(settings, _JUDGED, required=required)), LastRun([], [], [], {}))


def find_mutant(settings: Settings, wanted: str) -> MutantEntry:
    """Return the one mutant whose id starts with `wanted`."""
    known = {
        mutant["id"]: mutant
        for run in _recall(settings, _LISTED, _JUDGED)
        for mutant in run.mutants
    }
    matches = [entry for name, entry in known.items() if wanted and name.startswith(wanted)]
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} mutants have an id that starts {wanted!r}. Give more.")
    if not matches:
        hint = nearest(wanted, known) or " `mregtest mutate --list` shows the ids."
        raise UsageError(f"the last run has no mutant {wanted!r}.{hint}")
    return matches[0]
