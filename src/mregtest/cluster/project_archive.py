"""Packs a project for a machine that shares no disk with this one, and unpacks it there."""

import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from glob import glob
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from mregtest._errors import UsageError
from mregtest.cluster.worker_checks import normalized_name
from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.plugin_imports import is_file_plugin
from mregtest.judge.config import MutationConfig
from mregtest.project import git
from mregtest.project.layout import Package
from mregtest.project.listing import project_files
from mregtest.project.settings import Settings
from mregtest.worker.protocol.source import ScenarioSource

_MOST_BYTES = 512 << 20
# A key file of `mregtest keygen` begins so. The base64 is the PKCS #8 header of an Ed25519 key.
_SIGNING_KEY = re.compile(rb"-----BEGIN PRIVATE KEY-----\s+MC4CAQAwBQYDK2VwBCIE")
# These change how Python and pytest behave. Other variables may hold secrets, and stay here.
_VARIABLES = (
    *("PYTEST_ADDOPTS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS"),
    *("PYTHONDEVMODE", "PYTHONOPTIMIZE", "PYTHONWARNINGS"),
)


class _PackedFile(NamedTuple):
    """One file of an archive."""

    path: Path
    mode: int
    modified_ns: int
    compressed: bytes


@dataclass(frozen=True)
class ProjectArchive:
    """A project's files and the settings of a run. Every path in it is the client's."""

    settings: Settings
    packages: list[Package]
    sources: list[ScenarioSource]
    plugins: list[str]
    tops: list[Path]  # The outermost files and folders that were packed.
    files: list[_PackedFile]
    import_path: list[str]
    variables: dict[str, str | None]
    python: str  # The path of the client's interpreter.
    audited: dict[str, str]  # These two are those of `PoolConfig`.
    mutated_lines: Mapping[str, frozenset[int]]


def pack(config: MutationConfig, mutated_lines: Mapping[str, frozenset[int]]) -> ProjectArchive:
    """Return an archive of all that a worker needs to run this project's mutants."""
    modules = list(_plugin_modules(config))
    plugins = [
        os.path.abspath(name) if is_file_plugin(name) else name
        for name in config.plugins.for_runtime
    ]
    wanted = {
        config.settings.root,
        *(package.location for package in config.packages),
        *(Path(name) for name in plugins if is_file_plugin(name)),
        *(path for source in config.sources for path in _absolute_paths_in(source)),
        *modules,
    }
    tops = sorted(path for path in wanted if wanted.isdisjoint(path.parents))
    import_path = [
        str(Path(entry))
        for entry in sys.path[1:]
        if not is_library(entry + os.sep) and _lies_in_any(Path(entry), tops)
    ]
    return ProjectArchive(
        settings=config.settings,
        packages=config.packages,
        sources=list(config.sources),
        plugins=plugins,
        tops=tops,
        files=_packed_files(files_to_send(wanted, config.settings)),
        import_path=[*import_path, *(str(module.parent) for module in modules)],
        variables={name: os.environ.get(name) for name in _VARIABLES},
        python=sys.executable,
        audited=config.audited,
        mutated_lines=mutated_lines,
    )


def _lies_in_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _absolute_paths_in(source: ScenarioSource) -> list[Path]:
    """Return the files and folders that a source of scenarios names by an absolute path."""
    arguments = source.arguments if source.kind == "test" else [source.target]
    return [Path(argument.partition("::")[0]) for argument in arguments if os.path.isabs(argument)]


def _plugin_modules(config: MutationConfig) -> Iterator[Path]:
    """Yield the file or folder of each plugin that is imported by name and is not installed."""
    for name in config.plugins.for_runtime:
        top = sys.modules.get(name.partition(":")[0].partition(".")[0])
        if top is not None and not is_file_plugin(name):
            locations = getattr(top, "__path__", None) or [top.__file__]
            yield from (Path(path) for path in locations if path and not is_library(path))


def files_to_send(wanted: Iterable[Path], settings: Settings) -> list[Path]:
    """Return the project's files, those outside it that the run names, and those of `ship`.

    A signing key is never among them, since its holder can seal packets.
    """
    root = settings.root
    outside = [path for path in wanted if not path.is_relative_to(root)]
    files = {file for path in (root, *outside) for file in _files_in(path)}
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


def _files_in(path: Path) -> list[Path]:
    """Return a file itself, or those files of a folder that are not private."""
    if not path.is_dir():
        return [path]
    if git.repository_of(path) is None or git.is_ignored(path):
        # Nothing says which files are private, but by custom these are.
        return [file for file in project_files(path) if not file.name.startswith(".env")]
    return project_files(path)


def _packed_files(files: Iterable[Path]) -> list[_PackedFile]:
    """Read and compress the files. It is an error if they are too large to send."""
    sizes = {path: path.stat().st_size for path in files}
    if (total := sum(sizes.values())) > _MOST_BYTES:
        raise UsageError(
            f"the project holds {total >> 20} MiB, and at most {_MOST_BYTES >> 20} are sent to "
            f"Dask workers. The largest file is {max(sizes, key=sizes.__getitem__)}. Have git "
            "ignore what the tests do not need, or use --shard."
        )
    packed = []
    for path in sizes:
        content, status = zlib.compress(path.read_bytes(), 1), path.stat()
        packed.append(_PackedFile(path, status.st_mode, status.st_mtime_ns, content))
    return packed


def shipped_distributions(archive: ProjectArchive) -> frozenset[str]:
    """Return the names of the distributions whose code is sent, so that no worker needs them."""
    audited = {package.name for package in archive.packages}
    folder_urls = {top.as_uri() for top in archive.tops}
    names = set()
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}").get("url")
        home = str(distribution.locate_file(""))
        is_sent = not is_library(home + os.sep) and _lies_in_any(
            Path(home).absolute(), archive.tops
        )
        record = (distribution.read_text("RECORD") or "").splitlines()
        modules = {line.partition(",")[0].partition("/")[0].removesuffix(".py") for line in record}
        if origin in folder_urls or is_sent or modules & audited:
            names.add(normalized_name(distribution))
    return frozenset(names - {"mregtest"})


class UnpackedProject:
    """The client's tree, rebuilt under one folder so that relative paths hold as they did."""

    def __init__(self, archive: ProjectArchive, folder: Path) -> None:
        self._archive = archive
        self._folder = folder

    def local_path(self, path: Path | str) -> Path:
        """Return where a path of the client's lies on this machine."""
        anchor, *steps = Path(path).parts
        return self._folder.joinpath(anchor.strip(":\\/"), *steps)

    def local_argument(self, text: str) -> str:
        """Return the local form of a path or test id that was sent, and any other text as it is."""
        if text == self._archive.python:
            return sys.executable
        path, separator, node = text.partition("::")
        if _lies_in_any(Path(path), self._archive.tops):
            return f"{self.local_path(path)}{separator}{node}"
        return text

    def unpack(self) -> None:
        for file in self._archive.files:
            path = self.local_path(file.path)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(zlib.decompress(file.compressed))
            path.chmod(file.mode)
            os.utime(path, ns=(file.modified_ns, file.modified_ns))
        for source in self._archive.sources:
            self.local_path(source.cwd).mkdir(parents=True, exist_ok=True)

    def local_source(self, source: ScenarioSource) -> ScenarioSource:
        return replace(
            source,
            cwd=str(self.local_path(source.cwd)),
            target=self.local_argument(source.target),
            arguments=tuple(map(self.local_argument, source.arguments)),
            outputs=tuple(map(self.local_argument, source.outputs)),
        )

    def local_package(self, package: Package) -> Package:
        return Package(
            package.name, self.local_path(package.location), self.local_path(package.import_root)
        )
