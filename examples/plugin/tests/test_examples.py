from mregtest.testing import check_examples


def test_examples():
    check_examples("mregtest_billing")
