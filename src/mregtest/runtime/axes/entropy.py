"""The `entropy` axis: every source of randomness that the code did not seed itself."""

import operator
import os
import random
from typing import Any

from mregtest.model.world import Draw
from mregtest.runtime import real
from mregtest.runtime.axes.context import AxisContext, Stream
from mregtest.runtime.patching import Function, after_import, replace, wrap

_PLAIN = Draw("entropy", 0, 0)
_GLOBAL: random.Random = vars(random)["_inst"]
_seed = random.Random.seed


class _SharedGenerator:
    """A library's global generator. The world seeds it for each call, unless the user has."""

    def __init__(self, context: AxisContext, module: Any, generator: Any, reseed: Function) -> None:
        self._context = context
        self._module = module
        self._generator = generator
        self._reseed = reseed
        # Seeded by the user before the first call. It then runs on, as it would without a world.
        self.kept = False
        self.seeded_by_user = False
        self.is_watched = True
        self._untouched: object = None
        self._stream = Stream(context)

    def begin(self) -> None:
        self._stream.restart()
        if not self.kept:
            self.seeded_by_user = False
            self._reseed(self._generator, self._seed_from(self._context.draws["entropy"] or _PLAIN))
            self._untouched = self.is_watched and self._fingerprint()

    def about_to_be_seeded(self, seed: object) -> None:
        self.note_use()
        self.seeded_by_user = seed is not None
        self.kept = self.kept and self.seeded_by_user

    def note_use(self) -> None:
        """Its functions are not intercepted, which would slow them, but its state shows a use."""
        if self.is_watched and not self.seeded_by_user and self._fingerprint() != self._untouched:
            self._context.touched.add("entropy")

    def intercept(self) -> None:
        """Send each use through the seam after all, so that an observer sees it."""
        for name, value in list(vars(self._module).items()):
            bound = getattr(value, "__self__", None) is self._generator
            if bound and name != "seed" and not name.endswith("state"):
                replace(self._module, name, self._routed(name, value))

    def _routed(self, name: str, original: Function) -> Function:
        def routed(*args: Any, **kwargs: Any) -> Any:
            draw = None if self.seeded_by_user else self._context.consult("entropy")
            if draw is None:
                return original(*args, **kwargs)
            # A generator for each use, so that no use depends on how the others were answered.
            own = type(self._generator)(int.from_bytes(self._stream.take(draw, 4)))
            return getattr(own, name)(*args, **kwargs)

        return routed

    def _seed_from(self, draw: Draw) -> int:
        return draw.number(self._module.__name__, self._context.lineage, self._context.call) % 2**32

    def _fingerprint(self) -> object:
        if self._generator is _GLOBAL:
            return _GLOBAL.getstate()
        state = self._generator.get_state(legacy=False)["state"]
        return [part.tobytes() if hasattr(part, "tobytes") else part for part in state.values()]


class Entropy:
    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self._stream = Stream(context)
        self._standard = _SharedGenerator(context, random, _GLOBAL, _seed)
        self._generators = [self._standard]
        self._standard.begin()
        replace(os, "urandom", self._urandom)
        replace(random, "_urandom", self._urandom)
        wrap(os, "getrandom", lambda _: lambda size, flags=0: self._urandom(size))
        wrap(random.Random, "seed", self._seeding)
        random.seed = _GLOBAL.seed
        after_import("uuid", _leave_libuuid)
        # Its unseeded generators need nothing more: they draw through `random._urandom`.
        after_import("numpy.random", self._adopt_numpy)

    def loaded(self) -> None:
        for generator in self._generators:
            generator.kept = generator.seeded_by_user

    def begin(self) -> None:
        self._stream.restart()
        for generator in self._generators:
            generator.begin()

    def forked(self) -> None:
        """Python reseeds `random` in a forked child, whoever seeded it. NumPy's runs on."""
        self._stream.restart()
        self._standard.kept = False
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

    def _seeding(self, original: Function) -> Function:
        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if generator is _GLOBAL:
                self._standard.about_to_be_seeded(a)
            original(generator, int.from_bytes(self._urandom(32)) if a is None else a, version)

        return seed

    def _adopt_numpy(self, module: Any) -> None:
        state = module.mtrand._rand
        shared = _SharedGenerator(self._context, module, state, type(state).seed)

        def noting(original: Function) -> Function:
            def seed(seed: Any = None) -> None:
                shared.about_to_be_seeded(seed)
                original(seed)

            return seed

        wrap(module, "seed", noting)
        self._generators.append(shared)
        shared.begin()
        if self._context.observer is not None:
            shared.intercept()


def _leave_libuuid(uuid: Any) -> None:
    # The system's uuid1 has its own clock and entropy. Without it, Python's are used.
    uuid._generate_time_safe = uuid._UuidCreate = None
