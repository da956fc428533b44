from mregtest.trace.recording.sampling import Sampler


def traced(sizes, sampler=None, function="step"):
    sampler, kept = sampler or Sampler(), []
    for call, size in enumerate(sizes):
        if not sampler.skips(function):
            sampler.note(function, size)
            kept.append(call)
    return kept


def test_numbers_and_a_few_large_values_are_all_traced():
    assert len(traced([0] * 100_000)) == 100_000
    assert len(traced([10] * 3_000)) == 3_000
    assert len(traced([10**6] * 16)) == 16


def test_many_large_values_are_sampled_up_to_the_end_and_for_that_function_alone():
    sampler = Sampler()
    kept = traced([1000] * 10_000, sampler)
    assert kept[:30] == list(range(30))
    assert len(kept) < 150
    assert kept[-1] > 8_800
    assert traced([1000], sampler, "result") == [0]
