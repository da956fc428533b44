"""The process that a Dask worker starts for one run. It is a controller on that machine.

It is sent the shipment and a number of jobs, and answers with its baseline. After that it is sent
mutants, and answers with a transcript.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from mregtest.audit.cluster.project_archive import ProjectArchive, UnpackedProject
from mregtest.audit.cluster.transcript import Expectations, Failure, Transcript, expectations
from mregtest.engine.workspace import Workspace
from mregtest.model.errors import BaselineError, MregtestError
from mregtest.model.mutant import Mutant
from mregtest.model.progress import Silent
from mregtest.model.verdicts import Flagged
from mregtest.mutation.baseline import run_baseline
from mregtest.mutation.command import judge_mutants
from mregtest.mutation.config import MutationConfig, open_config_for, open_pool
from mregtest.project.plugins import Plugins


class _Branch:
    """Judges as the client would. It is its judge's cache, and so hears of every trial."""

    def __init__(self, archive: ProjectArchive, resources: ExitStack) -> None:
        folder = Path(resources.enter_context(Workspace()).path, "files")
        self._landing = UnpackedProject(archive, folder)
        self._landing.unpack()
        self._adopt_environment(archive)
        self._config = self._brief(archive, resources)
        self._pool = resources.enter_context(open_pool(self._config))

    def _adopt_environment(self, archive: ProjectArchive) -> None:
        folders = [str(self._landing.path(folder)) for folder in archive.import_path]
        sys.path[:0] = folders
        search_path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
        for name, value in {**archive.variables, "PYTHONPATH": search_path or None}.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value

    def _brief(self, archive: ProjectArchive, resources: ExitStack) -> MutationConfig:
        landing, progress = self._landing, Silent()
        root = landing.path(archive.settings.root)
        settings = replace(archive.settings, root=root, outputs={}, scheduler=None, no_cache=True)
        packages = list(map(landing.package, archive.packages))
        sources = list(map(landing.source, archive.sources))
        plugins = Plugins(root, list(map(landing.text, archive.plugins)))
        config = open_config_for(settings, packages, [], sources, plugins, progress)
        return replace(resources.enter_context(config), keeps_traces=True)

    def baseline(self) -> Expectations:
        baseline = self._baseline = run_baseline(self._pool, self._config)
        if baseline.refusal is not None:
            raise BaselineError(f"it has no usable baseline: {baseline.refusal}")
        return expectations(baseline)

    def judge(self, mutants: Sequence[Mutant], keep_traces: bool) -> Transcript:
        moved = [replace(it, path=Path(self._landing.text(it.path)).as_posix()) for it in mutants]
        transcript = Transcript(judge_mutants(self._pool, self._config, self._baseline, moved))
        for verdict in transcript.decisions.verdicts.values():
            if keep_traces and isinstance(verdict, Flagged):
                paths = map(self._pool.workspace.trace_path, (verdict.baseline_hash, verdict.hash))
                transcript.traces += [path.read_bytes() for path in paths]
        return transcript


def _listen(stream: BinaryIO, questions: "queue.SimpleQueue[bytes]") -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            questions.put(pickle.load(stream))
    signal.raise_signal(signal.SIGINT)  # Nobody is left to answer: stop, even in mid-batch.


def _next(questions: "queue.SimpleQueue[bytes]") -> Any:
    while True:
        with suppress(queue.Empty):  # A wait with no end would miss another thread's signal.
            return pickle.loads(questions.get(timeout=0.1))


def _serve(questions: "queue.SimpleQueue[bytes]", answers: BinaryIO, resources: ExitStack) -> None:
    archive, jobs = _next(questions), _next(questions)
    archive = replace(archive, settings=replace(archive.settings, jobs=jobs))
    answer: object
    try:
        branch = _Branch(archive, resources)
        answer = branch.baseline()
        while True:
            _say(answers, answer)
            answer = branch.judge(*_next(questions))
    except (MregtestError, OSError) as error:
        _say(answers, Failure(str(error)))
    except Exception as error:
        traceback.print_exc()
        _say(answers, Failure(f"mregtest broke there with {error!r}; see the worker's log"))


def _say(answers: BinaryIO, answer: object) -> None:
    pickle.dump(pickle.dumps(answer), answers)
    answers.flush()


def main() -> None:
    # A plugin that prints or reads must not get into the conversation.
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    questions: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with suppress(KeyboardInterrupt, BrokenPipeError), ExitStack() as resources:
        threading.Thread(target=_listen, args=(incoming, questions), daemon=True).start()
        _serve(questions, answers, resources)
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    main()
