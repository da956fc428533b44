"""Recognises code whose `assert` statements pytest has rewritten, and the errors that it raises."""

import re
import traceback
from types import CodeType

from mregtest.interpreter.pytest_names import ASSERT_HELPERS

_EXPLANATION = re.compile(r"(?:\A|\n)assert .*", re.DOTALL)


def has_rewritten_assert(code: CodeType) -> bool:
    """Return True if pytest rewrote an `assert` in this code or in any that it contains."""
    nested = (constant for constant in code.co_consts if type(constant) is CodeType)
    return ASSERT_HELPERS in code.co_names or any(map(has_rewritten_assert, nested))


def without_explanation(error: BaseException) -> BaseException:
    """Return the error as Python's own `assert` would have raised it.

    pytest's explanation is kept out of traces and reports. Its wording changes with pytest's
    version and options, and it shows values cut short, so a secret in it cannot be recognised.
    """
    if type(error) is not AssertionError or [type(argument) for argument in error.args] != [str]:
        return error
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    message, explained = _EXPLANATION.subn("", error.args[0])
    if not explained or not frames or ASSERT_HELPERS not in frames[-1].f_code.co_names:
        return error
    plain = AssertionError(message.replace("\n  ", "\n")) if message else AssertionError()
    return plain.with_traceback(error.__traceback__)
