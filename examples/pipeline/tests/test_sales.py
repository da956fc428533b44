import sqlite3
from contextlib import closing

import pytest
import sales

CUSTOMERS = 40
ORDERS = [
    (f"customer {number % CUSTOMERS}", number % 2, 10 + number * 37 % 170, number % 7 == 0)
    for number in range(120)
]


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer, day, amount, came_back)"
        )
        connection.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", ORDERS)
        yield connection


def test_each_customer_gets_one_row(database):
    assert len(sales.customer_features(sales.load_orders(database))) == CUSTOMERS


def test_each_customer_is_ranked(database):
    assert len(set(sales.ranking(database))) == CUSTOMERS
