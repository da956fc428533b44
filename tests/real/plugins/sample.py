"""Keeps only the mutants whose ids are in the variable SAMPLED_MUTANTS."""

import os

import mregtest


@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    return None if mutant["id"] in os.environ["SAMPLED_MUTANTS"].split() else "not in the sample"
