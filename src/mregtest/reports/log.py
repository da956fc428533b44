"""The log that `-v` and `-vv` write to stderr."""

import logging

from mregtest.reports.progress_bar import print_note
from mregtest.trace.secrets.variables import ENVIRONMENT


class _StderrHandler(logging.Handler):
    """Prints each record above the progress bar, with the seconds since the command began."""

    def emit(self, record: logging.LogRecord) -> None:
        seconds = record.relativeCreated / 1000
        module = record.name.removeprefix("mregtest.")
        # Secrets go first, because one may no longer match once its characters are escaped.
        message = ENVIRONMENT.scrub(self.format(record))
        print_note(f"{seconds:7.2f}s {record.levelname:5} {module}: {message}")


def start_logging(verbosity: int) -> None:
    """Show INFO records for a verbosity of 1, and DEBUG records too for a higher one."""
    logger = logging.getLogger("mregtest")
    logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    logger.handlers = [_StderrHandler()]
    # A handler that a plugin gives the root logger would print each record a second time.
    logger.propagate = False
