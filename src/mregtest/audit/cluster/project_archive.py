"""A project packed for a machine that shares no disk with this one, and unpacked there."""

import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from glob import glob
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from mregtest.audit.cluster.dask_agent import name_of
from mregtest.model.errors import UsageError
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.mutation.config import MutationConfig
from mregtest.project import git
from mregtest.project.layout import Package
from mregtest.project.listing import project_files
from mregtest.runtime.library_files import is_library
from mregtest.runtime.plugin_imports import is_file_plugin

_MOST_BYTES = 512 << 20
# How a key file of `mregtest keygen` begins. The base64 is the PKCS #8 header of an Ed25519 key.
_SIGNING_KEY = re.compile(rb"-----BEGIN PRIVATE KEY-----\s+MC4CAQAwBQYDK2VwBCIE")
# These change how Python and pytest behave. Other variables may hold secrets, and stay here.
_VARIABLES = (
    *("PYTEST_ADDOPTS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS"),
    *("PYTHONDEVMODE", "PYTHONOPTIMIZE", "PYTHONWARNINGS"),
)


class _Item(NamedTuple):
    path: Path
    mode: int
    modified: int
    packed: bytes


@dataclass(frozen=True)
class ProjectArchive:
    """Every path in it is the client's."""

    settings: Settings
    packages: list[Package]
    sources: list[Source]
    plugins: list[str]
    tops: list[Path]  # The files and folders that were packed.
    items: list[_Item]
    import_path: list[str]
    variables: dict[str, str | None]
    python: str


def pack(config: MutationConfig) -> ProjectArchive:
    modules = list(_plugin_modules(config))
    plugins = [
        os.path.abspath(it) if is_file_plugin(it) else it for it in config.plugins.for_runtime
    ]
    wanted = {
        config.settings.root,
        *(package.location for package in config.packages),
        *(Path(name) for name in plugins if is_file_plugin(name)),
        *(path for source in config.sources for path in _paths_of(source)),
        *modules,
    }
    tops = sorted(it for it in wanted if wanted.isdisjoint(it.parents))
    searched = [Path(entry) for entry in sys.path[1:] if not is_library(entry + os.sep)]
    searched = [it for it in searched if any(map(it.is_relative_to, tops))]
    return ProjectArchive(
        settings=config.settings,
        packages=config.packages,
        sources=list(config.sources),
        plugins=plugins,
        tops=tops,
        items=_items(files_to_send(wanted, config.settings)),
        import_path=[*map(str, searched), *(str(module.parent) for module in modules)],
        variables={name: os.environ.get(name) for name in _VARIABLES},
        python=sys.executable,
    )


def _paths_of(source: Source) -> list[Path]:
    named = source.arguments if source.kind == "test" else [source.target]
    return [Path(it.partition("::")[0]) for it in named if os.path.isabs(it)]


def _plugin_modules(config: MutationConfig) -> Iterator[Path]:
    """Plugins that are imported by name from somewhere other than an installation."""
    for name in config.plugins.for_runtime:
        top = sys.modules.get(name.partition(":")[0].partition(".")[0])
        if top is not None and not is_file_plugin(name):
            places = getattr(top, "__path__", None) or [top.__file__]
            yield from (Path(place) for place in places if place and not is_library(place))


def files_to_send(wanted: Iterable[Path], settings: Settings) -> list[Path]:
    """Return the project's files, those outside it that the run names, and those of `ship`.

    A signing key is never among them, since its holder can seal packets.
    """
    root = settings.root
    outside = [path for path in wanted if not path.is_relative_to(root)]
    files = {file for path in (root, *outside) for file in _listed(path)}
    for pattern in settings.ship:
        matches = [
            root / name
            for name in glob(pattern, root_dir=root, recursive=True, include_hidden=True)
        ]
        if not matches:
            raise UsageError(
                f"{pattern!r} in 'ship' of [tool.mregtest] matches no file in {root}. "
                "Build that file first, or remove the pattern."
            )
        files.update(file for match in matches for file in (match, *match.rglob("*")))
    files -= {*map(Path, settings.outputs.values())}
    readable = (file for file in files if file.is_file() and os.access(file, os.R_OK))
    return sorted(file for file in readable if not _is_signing_key(file))


def _is_signing_key(file: Path) -> bool:
    with file.open("rb") as stream:
        return _SIGNING_KEY.search(stream.read(100)) is not None


def _listed(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if git.repository_of(path) is None or git.is_ignored(path):
        # Nothing says which files are private, but by custom these are.
        return [file for file in project_files(path) if not file.name.startswith(".env")]
    return project_files(path)


def _items(files: Iterable[Path]) -> list[_Item]:
    sizes = {path: path.stat().st_size for path in files}
    if (total := sum(sizes.values())) > _MOST_BYTES:
        raise UsageError(
            f"the project holds {total >> 20} MiB, and at most {_MOST_BYTES >> 20} are sent to "
            f"Dask workers. The largest file is {max(sizes, key=sizes.__getitem__)}. Have git "
            "ignore what the tests do not need, or use --shard."
        )
    items = []
    for path in sizes:
        packed, status = zlib.compress(path.read_bytes(), 1), path.stat()
        items.append(_Item(path, status.st_mode, status.st_mtime_ns, packed))
    return items


def shipped_distributions(archive: ProjectArchive) -> frozenset[str]:
    """Those whose code travels with the project, so that a worker need not have them."""
    audited = {package.name for package in archive.packages}
    folders = {top.as_uri() for top in archive.tops}
    names = set()
    for it in distributions():
        origin = json.loads(it.read_text("direct_url.json") or "{}").get("url")
        home = str(it.locate_file(""))
        lies_within = not is_library(home + os.sep) and any(
            map(Path(home).absolute().is_relative_to, archive.tops)
        )
        listed = (it.read_text("RECORD") or "").splitlines()
        provides = {line.partition(",")[0].partition("/")[0].removesuffix(".py") for line in listed}
        if origin in folders or lies_within or provides & audited:
            names.add(name_of(it))
    return frozenset(names - {"mregtest"})


class UnpackedProject:
    """The client's tree, rebuilt under one folder so that relative paths hold as they did."""

    def __init__(self, archive: ProjectArchive, folder: Path) -> None:
        self._archive = archive
        self._folder = folder
        self._anchors = {top.anchor for top in archive.tops}

    def path(self, path: Path | str) -> Path:
        """Where a path of the client's lies here."""
        anchor, *steps = Path(path).parts
        return self._folder.joinpath(anchor.strip(":\\/"), *steps)

    def text(self, text: str) -> str:
        """Moves a word that names something shipped, and leaves any other alone."""
        if text == self._archive.python:
            return sys.executable
        path, separator, node = text.partition("::")
        if any(map(Path(path).is_relative_to, self._archive.tops)):
            return f"{self.path(path)}{separator}{node}"
        return text

    def back(self, text: str) -> str:
        """With each path in it as the client knows it."""
        for anchor in self._anchors:
            here = self.path(anchor)
            text = text.replace(f"{here}{os.sep}", anchor)
            text = text.replace(f"{here.as_posix()}/", Path(anchor).as_posix())
        return text

    def unpack(self) -> None:
        for item in self._archive.items:
            path = self.path(item.path)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(zlib.decompress(item.packed))
            path.chmod(item.mode)
            os.utime(path, ns=(item.modified, item.modified))
        for source in self._archive.sources:
            self.path(source.cwd).mkdir(parents=True, exist_ok=True)

    def source(self, source: Source) -> Source:
        return replace(
            source,
            cwd=str(self.path(source.cwd)),
            target=self.text(source.target),
            arguments=tuple(map(self.text, source.arguments)),
            outputs=tuple(map(self.text, source.outputs)),
        )

    def package(self, package: Package) -> Package:
        return Package(package.name, self.path(package.location), self.path(package.import_root))
