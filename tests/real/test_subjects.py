"""Verdicts on real packages, checked against slower and plainer ways to reach them.

These take long and download their subjects, so they run only when named: `pytest tests/real`.

MREGTEST_SAMPLE    mutants sampled from each subject (default 40)
MREGTEST_RUNS      worlds (default 10)
MREGTEST_SUBJECTS  the folder that subjects are downloaded to, or already lie in
"""

import json
import os
import random
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

from benchmarks.subjects import FOLDER, SUBJECTS, environment_in
from support import MREGTEST

resource = pytest.importorskip("resource")

SAMPLE = int(os.environ.get("MREGTEST_SAMPLE", "40"))
RUNS = ["--runs", os.environ.get("MREGTEST_RUNS", "10")]
PLUGINS = Path(__file__).parent / "plugins"
BOTH_PACKS = ["--operators", "determinism,classic"]
PYTEST = [sys.executable, "-B", "-m", "pytest", "-xq", "-pno:cacheprovider", "-pno:randomly"]
PYTEST_SECONDS = 120
PYTEST_BYTES = 4 << 30


class Copy:
    def __init__(self, subject, parent):
        self.subject = subject
        self.root = subject.copy(FOLDER, parent)

    def mutate(self, *arguments, **variables):
        report = self.root.parent / "report.json"
        done = subprocess.run(
            [*MREGTEST, "mutate", self.subject.name, "--no-cache", "--json", report, *arguments],
            cwd=self.root,
            env=environment_in(self.root) | variables,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        assert done.returncode in (0, 1), done.stdout[-4000:] + done.stderr[-4000:]
        return json.loads(report.read_bytes())["mutants"]

    def judge(self, sample, *arguments):
        ids = [mutant["id"] for mutant in sample]
        only = ["--plugin", PLUGINS / "sample.py"]
        mutants = self.mutate(*arguments, *only, SAMPLED_MUTANTS=" ".join(ids))
        judged = [mutant for mutant in mutants if mutant["verdict"] != "ignored"]
        assert sorted(mutant["id"] for mutant in judged) == sorted(ids)
        return judged

    @cached_property
    def everything(self):
        return self.mutate(*BOTH_PACKS, *RUNS, "--jobs", "2")

    @cached_property
    def sample(self):
        return sampled(self.mutate(*BOTH_PACKS, "--list"), SAMPLE)

    @cached_property
    def fast(self):
        return self.judge(self.sample, *BOTH_PACKS, *RUNS, "--jobs", "2")

    def pytest_fails(self, parent, diff=None):
        root = self.subject.copy(FOLDER, parent)
        if diff is not None:
            subprocess.run(["patch", "-sp1", "--binary"], cwd=root, input=diff.encode(), check=True)
        try:
            done = subprocess.run(
                [*PYTEST, "--no-cov", *self.subject.pytest_arguments],
                cwd=root,
                env=environment_in(root) | {"PYTHONHASHSEED": "0", "TZ": "UTC"},
                stdout=subprocess.DEVNULL,
                timeout=PYTEST_SECONDS,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (PYTEST_BYTES,) * 2),
            )
        except subprocess.TimeoutExpired:
            return True
        return done.returncode != 0


def sampled(mutants, size):
    assert mutants
    return random.Random(1).sample(mutants, min(size, len(mutants)))


def is_caught(mutant):
    return mutant["verdict"] in ("flagged", "timeout")


def described(mutant):
    return f"{mutant['id']} is {mutant['verdict']}: {mutant['reason']}\n{mutant['diff']}"


@pytest.fixture(scope="module", params=SUBJECTS)
def copy(request, tmp_path_factory):
    FOLDER.mkdir(parents=True, exist_ok=True)
    return Copy(SUBJECTS[request.param], tmp_path_factory.mktemp(request.param))


def test_no_mutant_is_an_error(copy):
    assert [
        described(mutant) for mutant in copy.everything if mutant["verdict"] in ("error", None)
    ] == []
    assert any(mutant["function"] == "<module>" and is_caught(mutant) for mutant in copy.everything)


def test_the_fast_path_agrees_with_the_reference(copy):
    slow = copy.judge(copy.sample, *BOTH_PACKS, *RUNS, "--reference")
    pairs = zip(copy.fast, slow, strict=True)
    assert [described(one) for one, other in pairs if is_caught(one) != is_caught(other)] == []


def test_the_assertions_oracle_agrees_with_plain_pytest(copy, tmp_path):
    assert not copy.pytest_fails(tmp_path / "unmutated")
    # Plain pytest sees one world, and so must the verdicts that are compared with it.
    mutants = copy.judge(copy.sample, *BOTH_PACKS, "--oracle", "assertions", "--runs", "1")
    wrong = [
        mutant
        for mutant in mutants
        if is_caught(mutant) != copy.pytest_fails(tmp_path / mutant["id"], mutant["diff"])
    ]
    assert list(map(described, wrong)) == []


def test_mutants_that_keep_the_meaning_are_never_caught(copy):
    operator = ["--plugin", PLUGINS / "same_meaning.py", "--operators", "same-meaning"]
    listed = copy.mutate(*operator, "--list")
    at_import = sampled(
        [mutant for mutant in listed if mutant["function"] == "<module>"], SAMPLE // 4 + 1
    )
    others = sampled([mutant for mutant in listed if mutant["function"] != "<module>"], SAMPLE)
    mutants = copy.judge(at_import + others, *operator, *RUNS)
    assert [described(mutant) for mutant in mutants if is_caught(mutant)] == []
    assert any(mutant["verdict"] == "survived" for mutant in mutants)


def test_the_number_of_jobs_changes_nothing(copy):
    assert copy.judge(copy.sample, *BOTH_PACKS, *RUNS, "--jobs", "1") == copy.fast
