class Shelf:
    __slots__ = ("_above", "_rows", "name")

    def __init__(self, above=None):
        self._rows = [1, 2]
        self._above = above
        self.name = "top"

    def _rest(self):
        return iter(self._rows)


def shelves():
    return Shelf(Shelf(Shelf()))


def rows():
    return [7, {*range(9)}, [0] * 40_000, "x" * 40, b"\0"]


def one():
    return 1


def export(path, notify):
    path.write_text("a,b", encoding="utf-8")
    notify("done")
