"""The `entropy` axis: every source of randomness that the code did not seed itself."""

import operator
import os
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mregtest.interpreter import cpython_names, real
from mregtest.interpreter.patching import Function, after_import, assign, replace, wrap
from mregtest.worlds.axis_context import AxisContext, ByteStream
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.native import Field
from mregtest.worlds.world import Draw, World

# The generator behind the functions of the `random` module.
_GLOBAL: random.Random = cpython_names.lookup("random:_inst")
_unpatched_seed = random.Random.seed


class _GlobalGenerator:
    """A library's global generator. The world seeds it for each call, unless the user has.

    Its functions are not patched, which would slow them. A change of its state shows a use.
    """

    def __init__(
        self, context: AxisContext, draw: Draw, module: Any, generator: Any, reseed: Function
    ) -> None:
        self._context = context
        self._draw = draw
        self._module = module
        self._generator = generator
        self._reseed = reseed
        # True if the user seeded it before the first call. It then runs on, as without a world.
        self.keeps_seed = False
        self.seeded_by_user = False
        self.is_watched = True
        self._unused_state: object = None
        self._stream = ByteStream(context)

    def begin(self) -> None:
        """Seed the generator for the call that starts now."""
        self._stream.restart()
        if self.keeps_seed:
            return
        self.seeded_by_user = False
        seed = self._draw.number(self._module.__name__, self._context.lineage, self._context.call)
        self._reseed(self._generator, seed % 2**32)
        if self.is_watched:
            self._unused_state = self._state()

    def before_seeding(self, seed: object) -> None:
        """Note that the user's code is about to seed the generator. None asks for entropy."""
        self.note_use()
        self.seeded_by_user = seed is not None
        if not self.seeded_by_user:
            self.keeps_seed = False

    def note_use(self) -> None:
        """Mark the axis as touched if the generator has been used with the world's seed."""
        if self.is_watched and not self.seeded_by_user and self._state() != self._unused_state:
            self._context.touched.add("entropy")

    def intercept(self) -> None:
        """Patch the module's functions after all, so that an observer sees each use."""
        for name, value in list(vars(self._module).items()):
            is_its_method = getattr(value, "__self__", None) is self._generator
            if is_its_method and name != "seed" and not name.endswith("state"):
                replace(self._module, name, self._observable(name, value))

    def _observable(self, name: str, original: Function) -> Function:
        def routed(*args: Any, **kwargs: Any) -> Any:
            draw = None if self.seeded_by_user else self._context.consult("entropy")
            if draw is None:
                return original(*args, **kwargs)
            # Each use gets its own generator, so that it does not depend on the other answers.
            seed = int.from_bytes(self._stream.take(draw, 4))
            generator = type(self._generator)(seed)
            return getattr(generator, name)(*args, **kwargs)

        return routed

    def _state(self) -> object:
        """Return the generator's state in a form that `==` can compare."""
        if self._generator is _GLOBAL:
            return _GLOBAL.getstate()
        state = self._generator.get_state(legacy=False)["state"]
        return [part.tobytes() if hasattr(part, "tobytes") else part for part in state.values()]


class Entropy(AxisHooks):
    """Answers `os.urandom` from the world, and seeds the generators of `random` and NumPy."""

    def __init__(self, context: AxisContext, draw: Draw) -> None:
        self._context = context
        self._draw = draw
        self._stream = ByteStream(context)
        self._standard = _GlobalGenerator(context, draw, random, _GLOBAL, _unpatched_seed)
        self._generators = [self._standard]
        self._standard.begin()
        replace(os, "urandom", self._urandom)
        # NumPy's unseeded generators draw through this name too.
        replace(random, "_urandom", self._urandom)
        wrap(os, "getrandom", lambda original: self._getrandom)
        wrap(random.Random, "seed", self._wrap_seed)
        # The module's function is still bound to the method from before the patch.
        assign(random, "seed", _GLOBAL.seed)
        after_import("uuid", _patch_uuid)
        after_import("numpy.random", self._patch_numpy)
        self._reseed_sqlite: Callable[[int, None], object] | None = None
        if context.native.is_loaded:
            after_import("_sqlite3", self._find_sqlite)

    def loaded(self) -> None:
        for generator in self._generators:
            generator.keeps_seed = generator.seeded_by_user

    def begin(self) -> None:
        self._stream.restart()
        for generator in self._generators:
            generator.begin()
        if self._reseed_sqlite is not None:
            self._reseed_sqlite(0, None)

    def forked(self, *, by_user: bool) -> None:
        # Python reseeds `random` in a forked child, whoever seeded it. NumPy's generator runs on.
        if by_user:
            self._stream.restart()
            self._standard.keeps_seed = False
            self._standard.begin()

    def stop_watching(self) -> None:
        for generator in self._generators:
            generator.is_watched = False

    def note_use(self) -> None:
        for generator in self._generators:
            generator.note_use()

    def intercept(self) -> None:
        for generator in self._generators:
            generator.intercept()

    def _urandom(self, size: int, /) -> bytes:
        draw = self._context.consult("entropy")
        if draw is None or operator.index(size) < 0:
            return real.urandom(size)
        return self._stream.take(draw, operator.index(size))

    def _getrandom(self, size: int, flags: int = 0) -> bytes:
        return self._urandom(size)

    def _wrap_seed(self, original: Function) -> Function:
        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if generator is _GLOBAL:
                self._standard.before_seeding(a)
            if a is None:
                a = int.from_bytes(self._urandom(32))
            original(generator, a, version)

        return seed

    def _find_sqlite(self, module: Any) -> None:
        """Find the function that makes SQLite forget its seed, which it takes only once."""
        with suppress(ImportError, AttributeError, OSError):
            import ctypes  # It is imported late to spare the start-up time of most processes.

            self._reseed_sqlite = ctypes.CDLL(module.__file__).sqlite3_randomness

    def _patch_numpy(self, module: Any) -> None:
        state = module.mtrand._rand
        generator = _GlobalGenerator(self._context, self._draw, module, state, type(state).seed)

        def wrap_seed(original: Function) -> Function:
            def seed(seed: Any = None) -> None:
                generator.before_seeding(seed)
                original(seed)

            return seed

        wrap(module, "seed", wrap_seed)
        self._generators.append(generator)
        generator.begin()
        if self._context.observer is not None:
            generator.intercept()


def _patch_uuid(uuid: Any) -> None:
    # The system's uuid1 has its own clock and entropy. Without it, Python's are used.
    assign(uuid, "_generate_time_safe", None)
    assign(uuid, "_UuidCreate", None)


def _install(context: AxisContext, draw: Draw | None) -> Entropy | None:
    return None if draw is None else Entropy(context, draw)


def _native(draw: Draw, world: World) -> dict[Field, int]:
    return {Field.ENTROPY_KEY: draw.number("native")}


AXIS = AxisDefinition(name="entropy", install=_install, native=_native)
