from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest._bisection import smallest

ITEMS = range(64)
SUBSETS = st.sets(st.sampled_from(ITEMS), min_size=1, max_size=4)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)


@seeded
@given(st.lists(SUBSETS, min_size=1, max_size=3))
def test_the_result_suffices_and_has_nothing_to_spare(sufficient_sets):
    def suffices(items):
        return any(needed <= set(items) for needed in sufficient_sets)

    found = smallest(ITEMS, suffices)
    assert suffices(found)
    assert not any(suffices(set(found) - {item}) for item in found)


@seeded
@given(SUBSETS)
def test_each_needed_item_costs_at_most_two_questions_for_each_halving(needed):
    questions = []

    def suffices(items):
        questions.append(items)
        return needed <= set(items)

    assert smallest(ITEMS, suffices) == sorted(needed)
    assert len(questions) <= 2 * 6 * len(needed)


def test_the_earlier_of_two_items_that_each_suffice_is_kept():
    assert smallest("abcdef", lambda items: "b" in items or "e" in items) == ["b"]
