"""Real packages with their own tests, downloaded when they are first needed."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

FOLDER = Path(
    os.environ.get("MREGTEST_SUBJECTS") or Path(tempfile.gettempdir(), "mregtest_subjects")
)

_SEMVER_FOR_MUTMUT = """
[tool.mutmut]
source_paths = ["src/semver"]
pytest_add_cli_args_test_selection = [
    "tests", "-k", "not test_main_file_should_run_package_directly"
]
pytest_add_cli_args = ["--no-cov"]
also_copy = [".pytest.ini"]
process_isolation = "forkserver"
"""


@dataclass(frozen=True)
class Subject:
    name: str
    version: str = ""
    mutmut_config: str = ""
    pytest_arguments: tuple[str, ...] = ()  # What plain pytest needs in order to pass.
    test_requirements: tuple[str, ...] = ()  # What its tests import, besides pytest.
    local: Path | None = None  # A project on this disk, in place of a download.
    repository: str = ""  # Where `version` is a commit, since the release holds no tests.

    def __str__(self):
        return f"{self.name} {self.version}".strip()

    def unpacked(self, folder):
        tree = self.local or folder / f"{self.name}-{self.version}"
        if tree.is_dir():
            return tree
        if self.repository:
            subprocess.run(["git", "clone", "--quiet", self.repository, tree], check=True)
            subprocess.run(["git", "checkout", "--quiet", self.version], cwd=tree, check=True)
            return tree
        archive = folder / f"{tree.name}.tar.gz"
        if not archive.exists():
            only_source = ["--no-deps", "--no-binary", self.name, f"{self.name}=={self.version}"]
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
            subprocess.run([*download, *only_source], check=True)
        with tempfile.TemporaryDirectory(dir=folder) as partial, tarfile.open(archive) as files:
            files.extractall(partial, filter="data")
            Path(partial, tree.name).rename(tree)
        return tree

    def copy(self, folder, parent):
        """A fresh copy, in a folder of the package's name, as mutmut needs for a flat layout."""
        leftovers = shutil.ignore_patterns("__pycache__", ".mregtest", "mutants")
        return shutil.copytree(self.unpacked(folder), parent / self.name, ignore=leftovers)


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("inflection", "0.6.1"),
        Subject("semver", "3.2.2", _SEMVER_FOR_MUTMUT),
        Subject("cachetools", "8.0.5"),
        # The conftest of its docs imports a private name that pytest no longer has.
        Subject("simpy", "4.1.2", pytest_arguments=("--ignore=docs",)),
    )
}
# Their outputs are files, requests, tables and callbacks. tox.ini lists what their tests import.
OUTPUT_SUBJECTS = {
    subject.name: subject
    for subject in (
        SUBJECTS["cachetools"],
        Subject("feedgenerator", "2.2.1"),
        # The tests that are left out call real services.
        Subject(
            "requests-oauthlib",
            "2.0.0",
            pytest_arguments=("--ignore=tests/examples", "--ignore=tests/test_core.py"),
        ),
        Subject("schedule", "1.2.2"),
        SUBJECTS["simpy"],
        Subject("tablib", "3.10.0"),
        Subject("tinydb", "4.9.0"),
    )
}
GATE_SUBJECTS = {
    name: (SUBJECTS | OUTPUT_SUBJECTS)[name] for name in ("cachetools", "semver", "simpy", "tinydb")
}
DEFAULT_RUN_SUBJECTS = {name: SUBJECTS[name] for name in ("semver", "cachetools", "simpy")} | {
    "pathvalidate": Subject(
        "pathvalidate", "3.3.1", test_requirements=("allpairspy", "click", "Faker", "tcolorpy")
    )
}
FIRST_RUN_SUBJECTS = {
    name: Subject(name, version, test_requirements=tuple(requirements))
    for name, version, *requirements in map(
        str.split,
        (
            "blinker 1.9.0 pytest-asyncio==0.23.8",
            "itsdangerous 2.2.0 freezegun",
            "isodate 0.7.2",
            "python_slugify 10.0.1",
            "simpy 4.1.2 pytest-benchmark",
            "aiolimiter 1.3.0 pytest-asyncio pytest-cov dunamai",
            "cacheout 0.17.0 pytest-asyncio pytest-cov",
            "funcy 2.1 whatever",
            "installer 1.1.0",
            "python_dotenv 1.2.5 click",
            "dataset 2.0.0",
            "toolz 1.2.0",
            "humanize 4.17.0 freezegun pytest-benchmark",
            "pathspec 1.1.1",
            "tabulate 0.10.0",
            "quantities 0.17.0",
            "uncertainties 3.2.4 numpy",
            "janus 2.1.1 pytest-asyncio pytest-benchmark pytest-cov",
            "transitions 0.9.3 dill pycodestyle mypy",
            "jinja2 3.1.6 trio",
            "flit_core 4.0.2 testpath",
            "ciw 3.2.7 hypothesis",
        ),
    )
} | {
    "django-taggit": Subject(
        "django-taggit",
        "e7a5379",
        pytest_arguments=("--ds=tests.settings",),
        test_requirements=("pytest-django", "djangorestframework"),
        repository="https://github.com/jazzband/django-taggit",
    )
}
SUGGESTION_SUBJECTS = FIRST_RUN_SUBJECTS | {
    "feedgenerator": replace(OUTPUT_SUBJECTS["feedgenerator"], test_requirements=("pytest-cov",)),
    "pathvalidate": DEFAULT_RUN_SUBJECTS["pathvalidate"],
    "tablib": Subject(
        "tablib",
        "3.10.0",
        test_requirements=(
            "odfpy",
            "openpyxl",
            "pandas",
            "pytest-cov",
            "pyyaml",
            "tabulate",
            "xlrd",
            "xlwt",
        ),
    ),
}
# Together they take about two minutes.
QUICK_SUBJECTS = ("blinker", "cacheout", "flit_core", "simpy", "tabulate", "toolz")
NETWORKX = Subject("networkx", "3.6.1")


def environment_in(root):
    """As if the copy at `root` were installed editable, with nothing left in the interpreter."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    return {**kept, "PYTHONPATH": str(root / "src" if (root / "src").is_dir() else root)}
