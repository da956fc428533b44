from hypothesis import strategies as st
from retry import delays

import mregtest


@mregtest.scenario(inputs=st.integers(min_value=1, max_value=20))
def outage(run: mregtest.Run) -> float:
    for delay in delays(run.input):
        run.clock.sleep(delay)
        run.emit("retry", after=delay)
    return run.clock.monotonic()
