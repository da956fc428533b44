"""Scores how likely each customer is to order again."""

import sqlite3

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

FEATURES = ["orders", "spent", "first_amount"]
MOST_SPENT = 300


def load_orders(database: sqlite3.Connection) -> pd.DataFrame:
    query = "SELECT customer, day, amount, came_back FROM orders ORDER BY day, id"
    return pd.read_sql_query(query, database)


def customer_features(orders: pd.DataFrame) -> pd.DataFrame:
    features = orders.groupby("customer").agg(
        orders=("amount", "size"),
        spent=("amount", "sum"),
        first_amount=("amount", "first"),
        came_back=("came_back", "max"),
    )
    features["spent"] = features["spent"].clip(upper=MOST_SPENT)
    return features


def scores(features: pd.DataFrame) -> pd.Series:
    known, _ = train_test_split(features, random_state=7)
    model = RandomForestClassifier(n_estimators=5, random_state=7)
    model.fit(known[FEATURES], known["came_back"])
    return pd.Series(model.predict_proba(features[FEATURES])[:, 1], index=features.index)


def ranking(database: sqlite3.Connection) -> list[str]:
    """Return the customers, the likeliest to order again first."""
    found = scores(customer_features(load_orders(database)))
    return list(found.sort_values(ascending=False, kind="stable").index)
