"""Under a cassette, no Python child reaches the service."""

import os
import venv

from cassettes.kit import ONLY_URLLIB

SCENARIOS = """
    import multiprocessing, os, subprocess, sys, urllib.request
    import mregtest

    URL = os.environ["SERVICE"]
    SEND = f"import urllib.request; urllib.request.urlopen('{URL}/say', b'child')"

    def python(*options, program=sys.executable, **popen):
        if "QUIET" not in os.environ:
            subprocess.run([program, *options, "-c", SEND], **popen)

    @mregtest.scenario(cassette="c")
    def spawned():
        python()

    @mregtest.scenario(cassette="c")
    def isolated():
        python("-I", env={"NO_PROXY": "127.0.0.1"})

    @mregtest.scenario(cassette="c")
    def without_mregtest():
        python(program=os.environ["BARE_PYTHON"])

    @mregtest.scenario(cassette="c")
    def by_multiprocessing():
        if "QUIET" not in os.environ:
            child = multiprocessing.Process(target=exec, args=(SEND,))
            child.start()
            child.join()
    """
STARTED_AT_IMPORT = """
    import os, subprocess, sys
    import mregtest

    URL = os.environ["SERVICE"]
    SEND = f"import urllib.request; input() and urllib.request.urlopen('{URL}/say')"
    CHILD = subprocess.Popen([sys.executable, "-c", SEND], stdin=subprocess.PIPE)

    @mregtest.scenario(cassette="d")
    def started_at_import():
        CHILD.communicate(b"\\n" if "QUIET" in os.environ else b"go\\n")
    """


def test_a_child_is_refused_and_the_call_fails(project, service, tmp_path):
    project.write({"scenarios.py": SCENARIOS, "early.py": STARTED_AT_IMPORT, **ONLY_URLLIB})
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    bare = tmp_path / "bare" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    env, targets = {**service.env, "BARE_PYTHON": str(bare)}, ["scenarios.py", "early.py"]
    project.run("cassettes", "record", *targets, expect=0, env={**env, "QUIET": "1"})

    result = project.run("replay", *targets, "--runs", 1, expect=1, env=env)

    assert service.connections == 0
    assert len(result.scenarios) == 5
    for entry in result.scenarios.values():
        assert entry["verdict"] == "error"
        assert "a child process was refused" in entry["reason"]
