"""A seeded moment between two dates."""

from datetime import datetime

from faker import Faker


def scenario():
    fake = Faker()
    fake.seed(3)
    return fake.date_time_between_dates(datetime(2015, 1, 5), datetime(2015, 2, 5)).isoformat()
