"""Tells the controller what came of importing the user's tests or scenarios."""

from mregtest.worker import features
from mregtest.worker.protocol.requests import DescribeRequest
from mregtest.worker.protocol.results import Description, Loaded
from mregtest.worker.session import Session


def end_loading(
    session: Session,
    scenarios: list[Description],
    problems: dict[str, str],
    usage: str | None = None,
) -> Loaded:
    """Return what came of the imports. Call it just before the warm fork point."""
    runtime = session.runtime
    if any(scenario["cassette"] is not None for scenario in scenarios):
        # vcrpy is optional and slow to import, so a fork server does it once for its children.
        features.cassettes().preload()
    runtime.installed_world.loaded()
    if session.boot.probes == "statements" and session.boot.fork_point == "never":
        session.meter.libraries = runtime.loader.libraries()
    steps = runtime.probes.steps
    hits = sorted(session.meter.take_hits())
    return {
        "scenarios": scenarios,
        "problems": problems,
        "usage": usage,
        "steps": steps,
        "hits": hits,
    }


def report_loading(session: Session, loaded: Loaded) -> None:
    """Tell the controller what it needs to know of the imports. Call it after the warm fork point.

    The process ends here if the request was only for that, or if its target is wrong.
    """
    knows_scenarios = session.request.plan is not None
    has_error = bool(loaded["problems"] or loaded["usage"])
    if not knows_scenarios:
        session.channel.send("loaded", loaded)
    elif has_error or not (session.settings.changes or session.boot.probes == "none"):
        session.channel.send("loaded", {**loaded, "scenarios": []})
    if isinstance(session.request, DescribeRequest) or loaded["usage"]:
        session.finish()
