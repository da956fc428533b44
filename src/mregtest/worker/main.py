"""The entry point of a worker process."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from mregtest._errors import UsageError
from mregtest.interpreter.garbage_collector import freeze
from mregtest.trace.secrets.variables import ENVIRONMENT, learn_variables
from mregtest.worker.channel import Channel
from mregtest.worker.code_cache import CodeCache
from mregtest.worker.protocol.boot import Boot, read_boot

# The module in `drivers` for each kind of scenario. Only one is imported, to spare start-up time.
_DRIVERS = {"function": "functions", "test": "pytest.driver", "command": "commands"}
# CPython keeps frames in blocks of 16 KiB, and frees a block as soon as it is empty. A hot call
# that happens to cross into a new block then maps and unmaps it each time, at five times the cost.
# One frame of just over 512 KiB gets a block of twice that, in which all later frames fit.
_STACK_SLOTS = 66_000


def main() -> NoReturn:
    """Run the worker whose folder is the last argument, and tell the controller of any error."""
    worker_dir = sys.argv.pop()
    channel = Channel(worker_dir)
    boot = read_boot(worker_dir)
    learn_variables(ENVIRONMENT, boot.dotenv)
    _drive.__code__ = _drive.__code__.replace(co_stacksize=_STACK_SLOTS)
    try:
        _drive(boot, channel)
    except UsageError as error:
        channel.leave("usage", str(error))
    except (SystemExit, KeyboardInterrupt):
        pass  # The user's code ended the process. The controller sees that the run is unfinished.
    except MemoryError:
        channel.leave("limit", "memory")
    except BaseException:
        import traceback  # It is imported late to spare start-up time.

        channel.leave("fault", traceback.format_exc())
    os._exit(1)


def _drive(boot: Boot, channel: Channel) -> None:
    cache = CodeCache(boot)
    cache.install()
    # The driver is imported before the world is installed, so that pytest keeps the real clock.
    with cache.reusing_dataclasses():
        driver = import_module(f"mregtest.worker.drivers.{_DRIVERS[boot.kind]}")
    freeze()
    gc.enable()
    # These lead the path as under `python -m pytest`. Added only now, they shadow nothing of ours.
    sys.path[:0] = dict.fromkeys([boot.cwd, boot.root])
    if boot.kind == "command":
        driver.drive(boot, channel)
        return
    # A command's worker needs no session, so importing it late spares that worker's start-up time.
    from mregtest.worker.session import ControllerDone, OutOfSteps, Session

    try:
        session = Session(boot, channel)
        session.start()
        driver.drive(session)
    except (ControllerDone, OutOfSteps):
        os._exit(0)
