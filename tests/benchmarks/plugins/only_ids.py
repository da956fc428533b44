"""Leaves out every mutant but those listed in a file, so that two releases try the same ones."""

import os
from pathlib import Path

import mregtest

IDS = set(Path(os.environ["BENCHMARK_IDS"]).read_text(encoding="utf-8").split())


@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    return None if mutant["id"] in IDS else "the other release lacks it"
