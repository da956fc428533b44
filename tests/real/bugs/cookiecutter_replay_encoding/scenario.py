"""The answers of an earlier run, read from a file that holds a name with an accent."""

import tempfile
from pathlib import Path

from cookiecutter import replay


def scenario():
    with tempfile.TemporaryDirectory() as folder:
        answers = '{"cookiecutter": {"author": "Zo\u00eb"}}'
        Path(folder, "library.json").write_text(answers, encoding="utf-8")
        return replay.load(folder, "library")
