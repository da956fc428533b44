"""What a package does only the first time, as a way to save work, is no difference."""

PACKAGE = """
    def __getattr__(name):
        if name != "LIMIT":
            raise AttributeError(name)
        globals()[name] = 8
        return 8

    class Symbol:
        known = {}

        def __new__(cls, name):
            return cls.known.setdefault(name, super().__new__(cls))

        def __init__(self, name):
            self.name = name

    class Serial(int):
        count = 0

        def __new__(cls):
            Serial.count += 1
            return super().__new__(cls, Serial.count)

        def __init__(self):
            pass
    """
TESTS = """
    import lib

    def test_lazy_name():
        assert lib.LIMIT == 8

    def test_interned():
        assert lib.Symbol("a") is lib.Symbol("a")

    def test_counted():
        assert lib.Serial()
    """


def test_lazy_names_and_interned_objects_are_stable_and_a_counter_is_not(project):
    project.write({"lib/__init__.py": PACKAGE, "lib/test_lib.py": TESTS})
    found = project.run("replay", "pytest", "--runs", 2, expect=1).scenarios
    failing = [name for name, entry in found.items() if entry["verdict"] != "stable"]
    assert failing == ["test_counted"]
    assert len(found) == 3
