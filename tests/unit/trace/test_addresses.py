from mregtest.trace.encoding.addresses import ADDRESSES, _addresses_near, name_without_addresses


def test_the_id_of_a_real_object_counts_as_an_address():
    instances = [type("Node", (), {})() for _ in range(3)]
    assert all(id(instance) in ADDRESSES for instance in instances)


def test_off_linux_only_numbers_near_a_known_object_count_as_addresses():
    assert _addresses_near(2**24) == range(2**20, 2**30, 16)
    assert _addresses_near(2**40) == range(2**40 - 2**32, 2**40 + 2**32, 16)


def test_the_name_of_a_test_loses_its_addresses():
    assert name_without_addresses("test_it[<Job at 0x7f21953e33d0>]") == "test_it[<Job at 0x>]"
