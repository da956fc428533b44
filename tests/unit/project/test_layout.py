import sys

import pytest

from mregtest._errors import UsageError
from mregtest.interpreter.test_files import is_test_file
from mregtest.project.layout import find_packages, select_sources

CLUTTER = {
    "setup.py": "",
    "conftest.py": "",
    "scenarios.py": "",
    "checks.py": "import mregtest",
    "tests/__init__.py": "",
    "docs/conf.py": "",
    "examples/demo/__init__.py": "",
    "py311/pyvenv.cfg": "",
    "py311/lib/__init__.py": "",
}
HATCH = "[tool.hatch.build.targets.wheel]\npackages = ['lib/a']"
POETRY = "[tool.poetry]\npackages = [{include = 'a', from = 'lib'}]"


@pytest.mark.parametrize(
    ("paths", "contents", "found"),
    [
        ("", {}, ""),
        ("src/a/__init__.py src/b.py src/ns/c/d.py", {}, "src/a src/b.py src/ns"),
        ("a/__init__.py release.py", {}, "a"),
        ("a.py test_a.py", {}, "a.py"),
        ("a/__init__.py b.py", {"tests/test_b.py": "import b"}, "a b.py"),
        ("ns/a/__init__.py", {"tests/test_a.py": "from ns.a import f"}, "ns"),
        ("ns/a/__init__.py", {"pyproject.toml": "project.name = 'ns-a'"}, "ns"),
        ("backend/a/__init__.py", {"tests/test_a.py": "import a"}, "backend/a"),
        ("src/a.py", {"tests/test_a.py": "from src.a import f"}, "src"),
        ("src/a/__init__.py", {"docs/conf.py": "import src.a\nimport a"}, "src/a"),
        ("tools/__init__.py", {"pyproject.toml": "project.name = 'Tools'"}, "tools"),
        ("lib/a/m.py b/__init__.py", {"pyproject.toml": HATCH}, "lib/a"),
        ("lib/a/m.py b/__init__.py", {"pyproject.toml": POETRY}, "lib/a"),
        ("lib/a.py b/__init__.py", {"setup.cfg": "[options]\npackage_dir =\n  = lib"}, "lib/a.py"),
    ],
)
def test_the_projects_own_code_is_found(project, paths, contents, found):
    project.write(CLUTTER | dict.fromkeys(paths.split(), "") | contents)
    packages = find_packages(project.root, [])
    assert [package.location for package in packages] == [project.root / p for p in found.split()]


@pytest.fixture
def select(project):
    paths = (
        "src/pkg/__init__.py src/pkg/core.py src/pkg/sub/deep.py src/pkg/tests/helper.py "
        "src/pkg/core_test.py src/one.py examples/demo/part.py"
    )
    project.write(CLUTTER | dict.fromkeys(paths.split(), "raise SystemExit"))

    def select(*targets, cwd="."):
        packages, files = select_sources(project.root, project.root / cwd, targets)
        return [package.name for package in packages], [path.stem for path in files]

    return select


@pytest.mark.parametrize("targets", [[], ["."], ["src"], ["src/"], ["pkg", "one", "pkg.core"]])
def test_the_whole_project_leaves_out_its_tests(select, targets):
    assert select(*targets) == (["one", "pkg"], ["one", "__init__", "core", "deep"])


@pytest.mark.parametrize("target", ["src/pkg/sub", "src\\pkg\\sub\\deep.py", "pkg.sub.deep"])
def test_a_part_brings_its_whole_package(select, target):
    assert select(target) == (["pkg"], ["deep"])


def test_a_path_starts_from_the_current_folder(select):
    assert select("core.py", cwd="src/pkg") == (["pkg"], ["core"])


@pytest.mark.parametrize("target", ["examples/demo/part.py", "examples/demo", "examples"])
def test_code_that_is_not_found_can_be_named(select, target):
    assert select(target)[0] == ["demo"]


def test_an_installed_package_is_found_without_importing_it(select, project, monkeypatch):
    project.write({"../site/vendor/lib/__init__.py": "raise SystemExit", "../site/vendor/m.py": ""})
    monkeypatch.syspath_prepend(project.root.parent / "site")
    assert select("vendor.lib") == select("../site/vendor/lib") == (["vendor"], ["__init__"])
    assert "vendor" not in sys.modules


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("pkgg", "Did you mean 'pkg'"),
        ("pkg.cor", "Did you mean 'pkg.core'"),
        ("pluggyy", "Did you mean 'pluggy'"),
        ("scr/pkg/cor.py", "Did you mean 'src/pkg/core.py'"),
        ("src/pkg/tests", "apart from tests"),
        ("py311/pyvenv.cfg", "no Python source"),
        ("sys", "no Python source"),
        ("", "empty"),
    ],
)
def test_a_wrong_target_is_explained(select, target, message):
    with pytest.raises(UsageError, match=message):
        select(target)


def test_test_files_are_known_by_name():
    assert all(map(is_test_file, ["test_a.py", "p/a_test.py", "p/tests.py", "p\\test\\a.py"]))
    assert not any(map(is_test_file, ["p/testing.py", "p/latest.py", "contest/a.py"]))
