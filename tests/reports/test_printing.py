"""Printing a report in a process of its own."""

import json
import subprocess
import sys

from reports.builders import (
    every_verdict,
)


def test_printing_stays_light_and_outlives_its_reader():
    script = (
        "import json, sys\n"
        "from mregtest.reports.progress_bar import progress\n"
        "from mregtest.cli.printing import print_report\n"
        "with progress() as shown: shown.stage('Mutants', 2)\n"
        "print_report(json.load(sys.stdin))\n"
        "print({'rich', 'jinja2', 'pygments'} & set(sys.modules), file=sys.stderr)\n"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-Xutf8", "-c", script], text=True, **pipes) as child:
        child.stdout.close()
        child.stdin.write(json.dumps(every_verdict()))
        child.stdin.close()
        assert child.stderr.read() == "Mutants: 0/2\nset()\n"
    assert child.returncode == 0
