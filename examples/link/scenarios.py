from link import Link

import mregtest


@mregtest.scenario(seed=1)
def acks(run: mregtest.Run) -> int:
    link = Link(clock=run.clock, rng=run.rng)
    for step in link.steps(40):
        run.emit("ack", window=step.window, at=step.at)
    return link.delivered
