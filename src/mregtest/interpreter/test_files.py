"""Tells tests from the code that they test."""

_TEST_FOLDERS = frozenset({"tests", "test"})


def is_test_file(relative_path: str) -> bool:
    """Return True if the file's name or one of its folders marks it as part of the tests.

    The path is relative to its import root, since the folders above that say nothing about it.
    """
    *folders, name = relative_path.replace("\\", "/").split("/")
    return (
        name in ("conftest.py", "tests.py")
        or (name.startswith("test_") and name.endswith(".py"))
        or name.endswith("_test.py")
        or not _TEST_FOLDERS.isdisjoint(folders)
    )
