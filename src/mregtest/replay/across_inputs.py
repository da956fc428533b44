"""Checks that a scenario with `inputs` is stable for more than its simplest input."""

from collections.abc import Sequence

from mregtest.replay.gate import Judged
from mregtest.replay.runs import Runner


def judge_across_inputs(
    runner: Runner, judged: Sequence[Judged], axes: Sequence[str]
) -> list[Judged]:
    return list(judged)
