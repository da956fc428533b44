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
from mregtest.audit.cluster.transcript import (
    Expectations,
    Failure,
    Transcript,
    expectations,
    trial_key,
)
from mregtest.engine.workspace import Workspace
from mregtest.model.errors import BaselineError, MregtestError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.planning import TrialPlan, locate
from mregtest.model.progress import Silent
from mregtest.model.verdicts import Errored, Flagged
from mregtest.mutation.audited_code import AuditedCode
from mregtest.mutation.campaign import campaign
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.judging import Judge
from mregtest.mutation.trial import Outcome
from mregtest.project.layout import audited_files
from mregtest.project.plugins import Plugins
from mregtest.project.store import Store


class _Branch:
    """Judges as the client would. It is its judge's cache, and so hears of every trial."""

    def __init__(self, archive: ProjectArchive, resources: ExitStack) -> None:
        folder = Path(resources.enter_context(Workspace()).path, "files")
        self._landing = UnpackedProject(archive, folder)
        self._landing.unpack()
        self._adopt_environment(archive)
        self._stages = resources.enter_context(campaign(self._brief(archive, resources)))
        self._transcript = Transcript()
        self._keeps_traces = False
        self._judge: Judge | None = None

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
        audited = audited_files(root, packages)
        return MutationConfig(
            settings=settings,
            packages=packages,
            files=[],
            sources=list(map(landing.source, archive.sources)),
            plugins=Plugins(root, list(map(landing.text, archive.plugins))),
            store=resources.enter_context(Store(settings.state_folder, progress.note)),
            progress=progress,
            audited=audited,
            code=AuditedCode(audited),
        )

    def baseline(self) -> Expectations:
        baseline = self._stages.baseline
        if baseline.refusal is not None:
            raise BaselineError(f"it has no usable baseline: {baseline.refusal}")
        return expectations(baseline)

    def judge(self, mutants: Sequence[Mutant], keep_traces: bool) -> Transcript:
        stages, source_map = self._stages, self._stages.config.code.source_map
        if self._judge is None:
            pool = stages.runner.pool
            self._judge = Judge(pool, stages.baseline, self, Silent(), keep_traces=True)
        self._transcript, self._keeps_traces = Transcript(), keep_traces
        moved = [replace(it, path=Path(self._landing.text(it.path)).as_posix()) for it in mutants]
        self._judge.judge([locate(it, source_map(it.path)) for it in moved])
        return self._transcript

    def recall(self, plan: TrialPlan) -> None:
        return None

    def remember(self, plan: TrialPlan, outcome: Outcome) -> None:
        """What may be peculiar to this machine is left out, so the client tries it itself."""
        verdict, workspace = outcome.verdict, self._stages.runner.pool.workspace
        if isinstance(verdict, Errored):
            return
        if isinstance(verdict, Flagged):
            digests = verdict.baseline_hash, verdict.hash
            traces = [workspace.trace_path(digest).read_bytes() for digest in digests]
            if os.fsencode(Path(workspace.base).name) in traces[1]:
                return  # Its hash covers a path of this machine.
            self._transcript.traces += traces * self._keeps_traces
        functions = set(map(self._landing.back, outcome.functions))
        self._transcript.outcomes[trial_key(plan)] = replace(outcome, functions=functions)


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
