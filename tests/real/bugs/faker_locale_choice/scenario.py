"""Towns from a seeded generator that has three locales."""

from faker import Faker


def scenario():
    fake = Faker(["de_DE", "en_GB", "fr_FR"])
    fake.seed_instance(11)
    return [fake.city() for _ in range(6)]
