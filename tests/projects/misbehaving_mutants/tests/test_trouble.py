import os

import trouble


def test_work():
    assert not os.path.exists(os.path.expanduser("~/litter"))
    assert trouble.work() == "done"
