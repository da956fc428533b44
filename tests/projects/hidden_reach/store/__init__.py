import functools
import threading

RAW = (3, 1, 2)
_settings = {}


@functools.cache
def behind_a_cache():
    return sorted(RAW)  # => flagged


def for_a_fixture():
    return sorted(RAW)  # => flagged


def configure():
    _settings["order"] = sorted(RAW)  # => flagged


def setting():
    return _settings["order"]


def fill(box):
    box["order"] = sorted(RAW)  # => flagged


def in_a_thread():
    found = []
    thread = threading.Thread(target=lambda: found.extend(sorted(RAW)))  # => flagged
    thread.start()
    thread.join()
    return found


def in_a_child():
    return sorted(RAW)  # => flagged


def in_a_pool(items):
    return sorted(items)  # => flagged


def for_a_test_global():
    return sorted(RAW)  # => flagged
