import random
from pathlib import Path


def names(people):
    return sorted(set(people))


def shift_length(hours):
    return min(hours, 12)


def draw(people, seed):
    return random.Random(seed).sample(people, 2)


def save(people, path):
    Path(path).write_text("\n".join(sorted(people)), encoding="utf-8")
