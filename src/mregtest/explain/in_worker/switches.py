"""Makes only the free switches of a further schedule, and notes the accesses around each."""

import sys
from traceback import walk_stack
from types import FrameType

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.worker.protocol.experiments import Switching
from mregtest.worlds.axes.schedule.accesses import Access, is_watched
from mregtest.worlds.axes.schedule.scheduler import ScheduledThread


def install(context: ExperimentContext, method: Switching) -> None:
    """Note each "switch". With only some of them free, also note each "access"."""
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    noted: set[tuple[int, int]] = set()

    def observe(thread: ScheduledThread, access: Access, frame: FrameType, key: str | None) -> bool:
        is_made = key is not None and (method.makes_all or key in context.free)
        # Between two switches, one note for each thread and site is enough.
        if is_made or not (method.makes_all or (thread.number, access.site) in noted):
            noted.add((thread.number, access.site))
            context.note(
                "switch" if is_made else "access",
                key=key,
                thread=thread.number,
                use=access.kind,
                name=access.name,
                stack=[
                    (outer.f_code.co_filename, line)
                    for outer, line in walk_stack(frame)
                    if is_watched(outer.f_code.co_filename)
                ],
                is_usual=access.follows_gil_switch or not has_gil,
            )
        if is_made:
            noted.clear()
        return is_made

    context.installed_world.schedule.switch_observer = observe
