"""The driver for command scenarios.

The world is passed on to the command. It is not installed in this process.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from os.path import join
from typing import BinaryIO, NoReturn

from blake3 import blake3

from mregtest.trace.encoding import Encoder
from mregtest.trace.recording.recorder import Recording
from mregtest.worker.channel import Channel
from mregtest.worker.confinement.limits import limit_resources
from mregtest.worker.drivers.path_masks import canonical_paths
from mregtest.worker.isolated_command import joining_command
from mregtest.worker.journal import JournalReader
from mregtest.worker.plugin_axes import load_plugins
from mregtest.worker.protocol import WORKER_DIR_VARIABLE
from mregtest.worker.protocol.boot import Boot, read_request
from mregtest.worker.protocol.requests import TrialRequest
from mregtest.worker.protocol.results import CallResult, Finished
from mregtest.worker.subprocesses import LINEAGE_VARIABLE, with_startup_folder
from mregtest.worlds.native import Field, NativeState
from mregtest.worlds.world import AXES_OF_OTHER_PROGRAMS

_LARGEST_TRACED_WHOLE = 16 << 20  # Larger output is traced as one digest for each block.
_BLOCK = 1 << 20


def drive(boot: Boot, channel: Channel) -> NoReturn:
    """Wait for the request, run the command once, send its result, and end the process."""
    channel.send("ready", False)
    channel.wait()
    request = read_request(boot.worker_dir)
    load_plugins(boot)
    (call,) = request.plan or ()
    channel.at(0, call.seconds)
    if isinstance(request, TrialRequest):
        limit_resources(request.memory_limit)

    encoder = Encoder(ignore=boot.ignore)
    recording, rewrite = Recording(boot.workspace), canonical_paths(boot)
    started = time.monotonic()
    before = {path: _change_marker(path) for path in _output_files(boot)}
    with open(join(boot.worker_dir, "stdout"), "w+b") as stdout:
        outcome, detail, code = _run(boot, stdout)
        seconds = time.monotonic() - started
        for name, payload in _events(boot, code, stdout):
            recording.add(rewrite(encoder.event(name, payload)))
    untouched = all(before.get(path) == _change_marker(path) for path in _output_files(boot))
    if boot.outputs and outcome == "passed" and untouched:
        outcome = "error"
        detail = (
            f"the command wrote nothing under {', '.join(boot.outputs)}. Check --output, "
            "and remove the files of an earlier build if it keeps them."
        )

    entries: dict[str, set[str]] = {}
    pythons = 0
    for kind, text in JournalReader(boot.worker_dir).new_entries():
        entries.setdefault(kind, set()).add(text)
        pythons += kind == "python"
    native = NativeState(boot.worker_dir, sets_clock=False)
    unjoined = native.unjoined_programs if native.is_loaded else 1
    unvaried = {*entries.get("unvaried", ()), *native.axes(Field.UNVARIED)}
    unvaried.update(AXES_OF_OTHER_PROGRAMS if unjoined > pythons else ())
    result: CallResult = {
        "name": call.name,
        "hash": recording.close(),
        "outcome": outcome,
        "detail": detail,
        "seed": boot.seed or 0,
        "steps": 0,
        "seconds": seconds,
        "hits": sorted(entries.get("hit", ())),
        "touched": native.axes(Field.TOUCHED),
        "shared": True,  # A command may have written anywhere.
        "python": "python" in entries,
        "unvaried": sorted(unvaried),
        "mixed_clocks": native.has_mixed_clocks,
        "unmatched": list(encoder.unmatched()),
        "leak": None,
    }
    channel.send("result", result)
    finished: Finished = {
        "hits": list(result["hits"]),
        "reached_out": True,
        "bounds": {},
    }
    channel.leave("finished", finished)


def _run(boot: Boot, stdout: BinaryIO) -> tuple[str, str, int | None]:
    """Run the command, and return its outcome, the reason for that, and its exit code."""
    variables = {
        **os.environ,
        **boot.command_variables,
        WORKER_DIR_VARIABLE: boot.worker_dir,
        LINEAGE_VARIABLE: None,
        "PYTHONPATH": with_startup_folder(os.environ.get("PYTHONPATH"), boot.workspace),
    }
    environment = {name: value for name, value in variables.items() if value is not None}
    command = joining_command(boot.arguments, environment.get("PATH"))
    try:
        code = subprocess.call(command, stdout=stdout, env=environment)
    except OSError as error:
        reason = f"cannot start {boot.arguments[0]!r}: {error.strerror}. Check the command."
        return "error", reason, None
    return ("passed", "", code) if code == 0 else ("failed", f"exit code {code}", code)


def _events(boot: Boot, code: int | None, stdout: BinaryIO) -> Iterator[tuple[str, object]]:
    """Yield the events of the command's trace: its exit code, its output, and its files."""
    yield "exit", code
    if not boot.values:
        return
    yield "stdout", _content(stdout)
    for path in _output_files(boot):
        name = os.path.relpath(*map(boot.copy.outside, (path, boot.cwd))).replace(os.sep, "/")
        if os.path.islink(path):
            yield "file", {name: {"link": os.readlink(path)}}
        elif os.path.isfile(path):
            with open(path, "rb") as stream:
                yield "file", {name: _content(stream)}


def _output_files(boot: Boot) -> list[str]:
    """Return the files that `--output` names, and those in the folders that it names."""
    found = [path for path in boot.outputs if os.path.isfile(path)]
    for output in boot.outputs:
        for folder, _, names in os.walk(output):
            found += [join(folder, name) for name in names]
    return sorted(set(found))


def _change_marker(path: str) -> tuple[int, int, int]:
    """Return a value that changes whenever the file is written or replaced."""
    status = os.lstat(path)
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns


def _content(stream: BinaryIO) -> object:
    """Return what stands for a file in a trace: its text, its bytes, or digests of its blocks."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    if size > _LARGEST_TRACED_WHOLE:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        return {"size": size, "mebibytes": [blake3(block).hexdigest(16) for block in blocks]}
    data = stream.read()
    try:
        return data if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return data
