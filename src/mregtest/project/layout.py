"""Finds the code under audit, without importing any of it."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from mregtest._errors import UsageError, nearest
from mregtest.interpreter import lending
from mregtest.interpreter.test_files import is_test_file
from mregtest.project.files import shown_path
from mregtest.project.packaging import declared_layout

# Names that sit beside a project's code without being part of it, unless it says that they are.
_NOT_CODE = re.compile(
    r"(unit_?|integration_?|e2e_)?tests?|testing|test_.*|.*_tests?|docs?|documentation|examples?"
    r"|samples?|demos?|bench(es|marks?)?|scripts?|tools|bin|ci|build|dist|v?env|node_modules"
    r"|replays|mutants|scenarios?|scenarios?_.*|.*_scenarios?|setup|conftest|conf|noxfile|tasks"
    r"|fabfile|dodo|manage|versioneer|hatch_build|sitecustomize|__.*__",
    re.IGNORECASE,
)
_USES_MREGTEST = re.compile(rb"^[ \t]*(?:import|from) mregtest\b", re.M)
_IMPORTS = re.compile(rb"^[ \t]*(?:import|from)[ \t]+(\w+)", re.M)
_MOST_FILES_READ = 5000  # With no project around it, the root may be a whole home folder.


@dataclass(frozen=True)
class Package:
    """A top-level package, namespace package or module."""

    name: str
    location: Path
    import_root: Path

    def files(self) -> list[Path]:
        """Return the package's source files without its tests, sorted."""
        found = [
            (path.relative_to(self.import_root).as_posix(), path)
            for path in _python_files(self.location)
        ]
        return [path for relative, path in sorted(found) if not is_test_file(relative)]


def find_packages(root: Path, names: Sequence[str]) -> list[Package]:
    """Return the packages named, or with no names the project's own, which may be none."""
    return select_sources(root, root, names)[0]


def audited_files(root: Path, packages: Sequence[Package]) -> dict[str, str]:
    """Map the real path of each source file of the packages to the path that reports show."""
    files = (file for package in packages for file in package.files())
    return {os.path.realpath(file): shown_path(file, root) for file in files}


def select_sources(
    root: Path, cwd: Path, targets: Sequence[str]
) -> tuple[list[Package], list[Path]]:
    """Return the top-level packages that hold the targets, and the files that they cover."""
    layout = _ProjectLayout(root.resolve())
    packages: dict[Package, None] = {} if targets else dict.fromkeys(layout.packages)
    files = {path for package in packages for path in package.files()}
    for target in targets:
        chosen = {
            package: covered
            for package, part in layout.resolve(target, cwd)
            if (covered := [path for path in package.files() if path.is_relative_to(part)])
        }
        if not chosen:
            raise UsageError(
                f"{target} holds no Python source apart from tests. Name the code under audit; "
                "tests are chosen with --scenario."
            )
        packages |= dict.fromkeys(chosen)
        files.update(*chosen.values())
    return sorted(packages, key=lambda item: (item.name, item.location)), sorted(files, key=str)


def _python_files(location: Path) -> Iterator[Path]:
    """Yield the Python files at or under `location`, in a fixed order.

    This does not use `listing.project_files`, which lists what git would. Python also imports files
    that git ignores, such as generated modules and installed packages, and those have mutants too.
    """
    if location.is_file():
        yield location
    for folder, subfolders, names in os.walk(location):
        subfolders[:] = sorted(name for name in subfolders if _may_hold_code(Path(folder, name)))
        for name in sorted(names):
            path = Path(folder, name)
            if name.endswith(".py") and not name.startswith(".") and path.is_file():
                yield path


def _may_hold_code(folder: Path) -> bool:
    """Return False for a folder that is no package, such as a virtual environment."""
    return (
        "." not in folder.name
        and folder.name not in ("__pycache__", "node_modules", "site-packages")
        and not any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    )


def _has_python(location: Path) -> bool:
    return next(_python_files(location), None) is not None


def _is_regular_package(folder: Path) -> bool:
    """Return True for a regular package, which has an `__init__.py`."""
    return os.path.isfile(folder / "__init__.py")


def _package(location: Path) -> Package:
    return Package(location.name.removesuffix(".py"), location, location.parent)


def _named(folder: Path, parts: Sequence[str]) -> Path | None:
    """Return the package or module at a dotted name under `folder`, as `import` would choose it."""
    path = folder.joinpath(*parts)
    module = path.with_name(path.name + ".py")
    if not _is_regular_package(path) and os.path.isfile(module):
        return module
    return path if os.path.isdir(path) and _has_python(path) else None


def _children(folder: Path) -> list[Path]:
    """Return the folders and Python files in `folder` whose names could be imported."""
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        return []
    return [
        path
        for path in entries
        if path.name.removesuffix(".py").isidentifier()
        and (_may_hold_code(path) if path.is_dir() else path.suffix == ".py" and path.is_file())
    ]


def _head(path: Path) -> bytes:
    """Return enough of a file's start to see its imports."""
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(16384).removeprefix(b"\xef\xbb\xbf")
    return b""


def _installed(name: str) -> list[Path]:
    """Return the locations of an installed top-level package, without running any of its code."""
    try:
        searched = [folder for folder in sys.path if folder not in lending.FOLDERS]
        spec = PathFinder.find_spec(name, searched) or find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None or lending.is_lent(spec.origin or ""):
        return []
    if spec.submodule_search_locations:
        return [Path(folder).resolve() for folder in spec.submodule_search_locations]
    if not (spec.origin or "").endswith(".py"):
        raise UsageError(f"{name} has no Python source. Name a package that is written in Python.")
    return [Path(spec.origin or "").resolve()]


class _ProjectLayout:
    """Works out which packages a project has, and which code a target names."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._declared = declared_layout(root)

    @cached_property
    def _imported(self) -> set[str]:
        """The top-level names that the project imports.

        They tell a namespace package from a plain folder.
        """
        files = islice(_python_files(self._root), _MOST_FILES_READ)
        return {name.decode() for path in files for name in _IMPORTS.findall(_head(path))}

    @cached_property
    def _source_folders(self) -> list[Path]:
        """The folders other than the root, such as `src`, that hold top-level packages."""
        folders = [folder for folder in self._declared.folders if folder != self._root]
        src = self._root / "src"
        if folders or not src.is_dir():
            return folders
        # Some projects write `from src.shop import ...`, which makes `src` their package.
        is_package = "src" in self._imported and not any(
            _is_regular_package(child) and child.name in self._imported for child in _children(src)
        )
        return [] if is_package else [src]

    @cached_property
    def packages(self) -> list[Package]:
        """The project's own packages: as its build settings declare, or else as its folders
        suggest.
        """
        folders = [*self._source_folders, self._root]
        found = [
            location
            for name in self._declared.names
            for location in [_named(folder, [name]) for folder in folders]
            if location is not None
        ]
        found = found or [path for folder in folders[:-1] for path in self._candidates(folder)]
        packages = map(_package, found or self._flat(self._root))
        return [package for package in packages if package.files()]

    def _candidates(self, folder: Path) -> list[Path]:
        """Return the children of `folder` that hold Python and are not tests, docs or scripts."""

        def is_code(path: Path) -> bool:
            if path.stem.lower() == self._declared.project:
                return True
            if _NOT_CODE.fullmatch(path.stem):
                return False
            return path.is_dir() or not _USES_MREGTEST.search(_head(path))

        return [path for path in _children(folder) if is_code(path) and _has_python(path)]

    def _flat(self, folder: Path) -> list[Path]:
        """Return the code in a folder that may also hold scripts, data and other projects."""
        found = []
        others = []
        for path in self._candidates(folder):
            if (
                _is_regular_package(path)
                or path.stem.lower() == self._declared.project
                or path.stem in self._imported
            ):
                found.append(path)
            else:
                others.append(path)
        if found:
            return found
        nested = [inner for path in others if path.is_dir() for inner in self._nested(path)]
        return nested or others

    def _nested(self, folder: Path) -> list[Path]:
        """Return the code under a folder, such as `lib`, that nothing imports by its name."""
        if self._declared.project.startswith(f"{folder.name.lower()}_"):
            return [folder]
        if (folder / "src").is_dir():
            return self._candidates(folder / "src")
        inner = self._candidates(folder)
        return [path for path in inner if _is_regular_package(path) or path.stem in self._imported]

    def resolve(self, target: str, cwd: Path) -> list[tuple[Package, Path]]:
        """Return each package that a path or dotted name touches, with the part that is meant."""
        if not target.strip():
            raise UsageError("a target is empty. Name a package, folder or .py file.")
        written = os.path.expanduser(target.replace("\\", "/"))
        paths = [base / written for base in (cwd, self._root) if os.path.exists(base / written)]
        for path in paths:
            if path.is_file() and path.suffix == ".py":
                return self._at(path.parent.resolve() / path.name)
            if path.is_dir() and _has_python(path) and not self._is_shadowed(path, target):
                return self._at(path.resolve())
        parts = target.split(".")
        is_name = all(part.isidentifier() for part in parts)
        if is_name and (found := self._dotted(parts)):
            return found
        if paths:
            raise UsageError(
                f"{target} holds no Python source. Name a package, folder or .py file."
            )
        if is_name and parts[-1] != "py":
            raise UsageError(
                f"there is no path, package or module {target!r}."
                + (self._nearest_name(parts) or " Check the name, or install the package.")
            )
        hint = _nearest_path(cwd, written) or " Check the path."
        raise UsageError(f"there is no file or folder {target!r} in {cwd}.{hint}")

    def _is_shadowed(self, folder: Path, target: str) -> bool:
        """Return True if `target` names one of the project's packages as well as this plain folder.

        The package is then what is meant.
        """
        return any(
            package.name == target and package.location != folder.resolve()
            for package in self.packages
        ) and not _is_regular_package(folder)

    def _at(self, path: Path) -> list[tuple[Package, Path]]:
        """Resolve a target that is a path."""
        touched = [
            package
            for package in self.packages
            if path.is_relative_to(package.location) or package.location.is_relative_to(path)
        ]
        if touched:
            return [(package, path) for package in touched]
        if (top := self._top(path)) is not None:
            return [(_package(top), path)]
        if is_test_file(f"{path.name}/"):
            return []
        inside = self._candidates(path / "src") or self._flat(path)
        if not inside and path != self._root:
            inside = _children(path)
        return [(_package(location), path) for location in inside]

    def _top(self, path: Path) -> Path | None:
        """Return the top-level package that holds a path, or None for a folder that is in none."""
        searched = {Path(entry).resolve() for entry in sys.path} - {self._root, Path.cwd()}
        top = path if path.is_file() or _is_regular_package(path) else None
        for step in (path, *path.parents):
            if step == self._root or not step.stem.isidentifier():
                break
            if step in searched or step in self._source_folders:
                break
            if step.parent in searched or step.parent in self._source_folders:
                return step
            if _is_regular_package(step) or (
                step.parent == self._root and step.name in self._imported
            ):
                top = step
        return top

    def _locations(self, name: str) -> list[Path]:
        """Return where a top-level name lies: in the project if it is there, or else installed."""
        own = [package.location for package in self.packages if package.name == name]
        near = [_named(folder, [name]) for folder in [*self._source_folders, self._root]]
        return own or [path for path in near if path][:1] or _installed(name)

    def _dotted(self, parts: list[str]) -> list[tuple[Package, Path]]:
        """Resolve a target that is a dotted name."""
        found = [
            (_package(location), _named(location, parts[1:]) if parts[1:] else location)
            for location in self._locations(parts[0])
        ]
        return [(package, part) for package, part in found if part is not None]

    def _nearest_name(self, parts: list[str]) -> str:
        """Return a sentence that suggests a module name close to a wrong one, if any is."""

        from pkgutil import iter_modules  # Imported late, since only an error needs it.

        packages = [_package(location) for location in self._locations(parts[0])] or self.packages
        names = set()
        for package in packages:
            for path in package.files():
                steps = path.relative_to(package.import_root).with_suffix("").parts
                names |= {".".join(steps[:end]) for end in range(1, len(steps) + 1)}
        own = nearest(".".join(parts), (name for name in names if not name.endswith("__")))
        if "Did you mean" in own:
            return own
        return nearest(parts[0], {module.name for module in iter_modules()} - {parts[0]}) or own


def _nearest_path(cwd: Path, written: str) -> str:
    """Return a sentence that suggests an existing path close to a wrong one, if any is."""
    from difflib import get_close_matches  # Imported late, since only an error needs it.

    path = cwd
    for step in Path(written).parts:
        if not os.path.exists(path / step):
            known = [child.name for child in _children(path)]
            step = next(iter(get_close_matches(step, known, n=1)), step)
        path /= step
    return f" Did you mean {shown_path(path, cwd)!r}?" if os.path.exists(path) else ""
