import roster


def test_names():
    assert len(roster.names(["cy", "bo", "al", "di", "bo"])) == 4


def test_shift_length():
    assert roster.shift_length(8) == 8


def test_draw():
    assert len(roster.draw(["al", "bo", "cy", "di", "ed", "fay", "gus"], 1)) == 2


def test_save(tmp_path):
    roster.save(["zoë", "al"], tmp_path / "roster.txt")
