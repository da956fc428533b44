"""Reads what a project's build settings say about where its code is."""

import configparser
import re
from dataclasses import dataclass
from pathlib import Path

from mregtest.project.files import read_text
from mregtest.project.pyproject import lookup, read_pyproject

_FOLDER_KEYS = (
    "tool.setuptools.packages.find.where",
    "tool.setuptools.package-dir.",
    "tool.pdm.build.package-dir",
    "tool.maturin.python-source",
    "tool.uv.build-backend.module-root",
)
_NAME_KEYS = (
    "project.import-names",
    "tool.setuptools.packages",
    "tool.setuptools.py-modules",
    "tool.flit.module.name",
    "tool.uv.build-backend.module-name",
)
_PATH_KEYS = ("tool.hatch.build.targets.wheel.packages", "tool.hatch.build.packages")


@dataclass(frozen=True)
class DeclaredLayout:
    """The project's name, source folders and top-level names, as its build settings give them."""

    project: str  # The distribution's name, as an import would spell it.
    folders: list[Path]  # The folders that hold top-level packages.
    names: list[str]  # The names of top-level packages and modules.


def declared_layout(root: Path) -> DeclaredLayout:
    """Return the layout that `pyproject.toml` and `setup.cfg` declare, for any build backend."""
    document = read_pyproject(root)
    options = _setup_cfg(root)
    folders = [folder for key in _FOLDER_KEYS for folder in _strings(lookup(document, key))]
    names = [name for key in _NAME_KEYS for name in _strings(lookup(document, key))]
    for path in (Path(path) for key in _PATH_KEYS for path in _strings(lookup(document, key))):
        folders.append(str(path.parent))
        names.append(path.name)
    poetry = lookup(document, "tool.poetry.packages")
    for entry in poetry if isinstance(poetry, list) else ():
        folders += _strings(lookup(entry, "from"))
        names += _strings(lookup(entry, "include"))
    folders += re.findall(r"^\s*=\s*(\S+)", options.get("options.package_dir", ""), re.M)
    folders += options.get("options.packages.find.where", "").split()
    for key in ("options.packages", "options.py_modules"):
        names += [name for name in re.split(r"[\s,]+", options.get(key, "")) if ":" not in name]

    titles = [lookup(document, "project.name"), lookup(document, "tool.poetry.name")]
    title = next(iter(_strings([*titles, options.get("metadata.name")])), "")
    tops = (re.split(r"[./;]", name)[0].strip() for name in names)
    return DeclaredLayout(
        project=re.sub(r"[-.]", "_", title).lower(),
        folders=list(dict.fromkeys((root / folder).resolve() for folder in folders)),
        names=[name for name in dict.fromkeys(tops) if name.isidentifier()],
    )


def _strings(value: object) -> list[str]:
    """Return the strings in a value that may be one string, a list or anything else."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def _setup_cfg(root: Path) -> dict[str, str]:
    """Return the values of `setup.cfg` by `section.key`."""
    path = root / "setup.cfg"
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(path) if path.is_file() else "")
    # The file is only a hint, and the folders still show where the code is.
    except configparser.Error:
        return {}
    return {f"{name}.{key}": value for name in parser for key, value in parser[name].items()}
