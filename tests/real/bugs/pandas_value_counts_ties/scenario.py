"""The ten most ordered articles, where many articles tie."""

import random

import pandas as pd


def scenario():
    rng = random.Random(4)
    orders = pd.Series([rng.randrange(60) for _ in range(200)])
    return [(int(article), int(count)) for article, count in orders.value_counts().head(10).items()]
