import stock


def test_values():
    stock.shelves()._rest()
    stock.rows()


def test_many_calls():
    for _ in range(5100):
        stock.one()


def test_outputs(tmp_path):
    stock.export(tmp_path / "out.csv", lambda text: print(text))
