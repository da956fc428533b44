import subprocess
import sys

import podium


def test_keeps_every_score():
    assert len(podium.ranked([3, 1, 2])) == 3


def test_script():
    subprocess.run([sys.executable, podium.__file__, "b", "a"], check=True, capture_output=True)
