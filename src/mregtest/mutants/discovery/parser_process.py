"""The entry points of a parser process.

The controller imports this module to name them, so it must not import libcst at the top.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from mregtest._errors import MregtestError

_task_is_running = threading.Event()


@dataclass(frozen=True)
class ParserSetup:
    """The plugins that a parser process loads, and the operators and packs that it applies."""

    root: Path
    plugins: Sequence[str]
    selection: Sequence[str]


def initialize(stop: Connection) -> None:
    """Prepare a new parser process. It ends when the controller's end of `stop` closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_closed, args=(stop,), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a plugin prints must stay out of the report on stdout.
    # `python -m mregtest` puts the current folder first, where it could shadow libcst's imports.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    sys.setrecursionlimit(12_000)
    # A syntax tree is many small objects, none of them garbage, so collections are wasted time.
    gc.set_threshold(200_000, 10, 10)


def run_task(setup: ParserSetup, method: str, *arguments: object) -> Any:
    """Call a method of `ParserTasks` and return its result."""
    _task_is_running.set()
    try:
        return getattr(_load_tasks(setup), method)(*arguments)
    except MregtestError:
        raise
    except Exception:
        raise MregtestError(f"this is a fault in mregtest.\n{traceback.format_exc()}") from None
    finally:
        sys.stdout.flush()
        _task_is_running.clear()


@cache
def _load_tasks(setup: ParserSetup) -> object:
    # Imported late to keep libcst, which is slow to import, out of the controller.
    try:
        from mregtest.mutants.discovery.parser_tasks import ParserTasks
    except ImportError as error:
        raise MregtestError(f"cannot start the parser: {error}. Reinstall mregtest.") from None
    gc.freeze()
    return ParserTasks(setup.root, setup.plugins, setup.selection)


def _exit_when_closed(stop: Connection) -> None:
    """End this process once `stop` closes, as it also does when the controller is killed."""
    wait([stop])
    controller = multiprocessing.parent_process()
    assert controller is not None
    # Between tasks a reply may be half sent, and a live controller would wait for the rest forever.
    while controller.is_alive() and not _task_is_running.is_set():
        _task_is_running.wait(0.05)
    os._exit(0)
