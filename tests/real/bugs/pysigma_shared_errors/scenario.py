"""The errors that a new backend collects for one rule that it cannot convert."""

from sigma.backends.test import TextQueryTestBackend
from sigma.collection import SigmaCollection

RULE = """
title: A keyword that is not text
logsource:
    product: linux
detection:
    keywords: true
    condition: keywords
"""


def scenario():
    backend = TextQueryTestBackend(collect_errors=True)
    backend.convert(SigmaCollection.from_yaml(RULE))
    return [str(error) for _, error in backend.errors]
