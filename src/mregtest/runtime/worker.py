"""The entry point of a worker process."""

import os
import sys
from importlib import import_module
from typing import NoReturn

from mregtest.model.errors import SourceChangedError, UsageError
from mregtest.runtime.channel import Channel
from mregtest.runtime.protocol import read_boot
from mregtest.runtime.tracing.code_cache import CodeCache

_DRIVERS = {"function": "functions", "test": "pytest.driver", "command": "commands"}


def main() -> NoReturn:
    worker_dir = sys.argv.pop()
    channel = Channel(worker_dir)
    boot = read_boot(worker_dir)
    CodeCache(boot.workspace).install()
    try:
        # Before the world is installed, so that pytest keeps the real clock where it can.
        driver = import_module(f"mregtest.runtime.drivers.{_DRIVERS[boot.kind]}")
        # As under `python -m pytest`. Added late, so that it cannot shadow our own imports.
        sys.path[:0] = dict.fromkeys([boot.cwd, boot.root])
        if boot.kind == "command":
            driver.drive(boot, channel)
        from mregtest.runtime.session import ControllerDone, OutOfSteps, Session

        try:
            driver.drive(Session(boot, channel))
        except (ControllerDone, OutOfSteps):
            os._exit(0)
    except (UsageError, SourceChangedError) as error:
        channel.leave("usage", str(error))
    except (SystemExit, KeyboardInterrupt):
        pass  # The user's code ended the process; the controller sees that the run is unfinished.
    except MemoryError:
        channel.leave("limit", "memory")
    except BaseException:
        import traceback

        channel.leave("fault", traceback.format_exc())
    os._exit(1)
