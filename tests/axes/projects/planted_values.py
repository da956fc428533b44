"""Calls every planted scenario twice in one process, which is far cheaper than replaying each."""

import asyncio
import inspect
import os

import planted

from mregtest import Run


def _value(world, name, function):
    world.begin(name)
    run = Run(seed=0, clock=world.clock, input=None, sink=print)
    try:
        value = function(*[run][: len(inspect.signature(function).parameters)])
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
    except UnicodeError as error:
        value = error
    # The folder above the world's own is new for each process.
    return str(value).replace(os.path.dirname(os.getcwd()), "")


def values(world):
    return {
        name: [_value(world, name, function) for _ in range(2)]
        for name, function in vars(planted).items()
        if hasattr(function, "__mregtest_scenario__")
    }
