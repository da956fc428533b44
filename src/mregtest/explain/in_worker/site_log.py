"""Notes the sites that a run reaches, and the routes by which it reaches some of them."""

from collections.abc import Callable, Sequence
from zlib import crc32

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import Stack


class SiteLog:
    """Names each visit of a site. A visit is free if the experiment lists its name as free.

    A route is one stack that leads to a site, with the origin of the object that is used there.
    """

    def __init__(self, context: ExperimentContext) -> None:
        self._context = context
        self._seen: set[str] = set()

    def visit(
        self,
        key: str,
        use: str,
        span: Sequence[int],
        stack: Callable[[], Stack],
        origin: Callable[[], Stack] = list,
    ) -> str:
        """Note a visit. Return its route if the experiment tells those apart, or else the key."""
        is_routed = key in self._context.experiment.routed
        if key in self._seen and not is_routed:
            return key
        places = {"stack": stack(), "origin": origin() if is_routed else []}
        name = f"{key}:{crc32(ascii(places).encode())}" if is_routed else key
        if name not in self._seen:
            self._seen.add(name)
            if self._context.holds_all:
                self._context.note("site", key=key, route=name, use=use, span=span, **places)
        return name
