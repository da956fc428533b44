import os
import random

from mregtest.audit.history import History
from mregtest.project.store import Store


def test_the_history_is_rescued_from_a_file_that_was_cut_short(tmp_path):
    with Store(tmp_path, print) as store:
        History(store)
        store.execute("INSERT INTO audits VALUES (1, 1, '{}', NULL, NULL)")
        store.put("large", random.Random(0).randbytes(50_000))
    os.truncate(store.path, store.path.stat().st_size - 8192)
    with Store(tmp_path, print) as store:
        assert History(store).points() == [{}]
