import logging
import subprocess

from mregtest.reports.log import start_logging
from mregtest.reports.progress_bar import progress
from support import MREGTEST, environment


def test_each_v_logs_more_to_stderr_and_never_a_secret(project):
    secret = "k9Qz7Lw2Xv8Rt4Bn6Mp1"
    project.write({"a.py": "x = 1", f"{secret}.py": ""})

    def scan(*flags):
        command = [*MREGTEST, "scan", "a.py", "--plugin", f"{secret}.py", *flags]
        env = environment(SHOP_API_TOKEN=secret)
        return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)

    quiet, info, debug = scan(), scan("-v"), scan("-vv")
    assert quiet.stdout == info.stdout == debug.stdout == "0 hazards in 1 file.\n"
    assert quiet.stderr == ""
    assert "INFO  project.plugins: plugins: " in info.stderr
    assert {line.split()[1] for line in info.stderr.splitlines()} == {"INFO"}
    assert "DEBUG mutants.discovery.parser_pool: " in debug.stderr
    assert secret not in debug.stderr


def test_a_record_erases_the_bar_before_it_is_printed(capsys, monkeypatch):
    logger = logging.Logger("mregtest")
    monkeypatch.setitem(logging.root.manager.loggerDict, "mregtest", logger)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    start_logging(1)
    with progress() as display:
        display.stage("Mutants", 4)
        display.draw()
        logger.info("[bold]one\x1b")
    before, _, after = capsys.readouterr().err.partition("INFO  mregtest: [bold]one\\x1b\n")
    assert "\r\x1b[2K" in before.rpartition("0/4")[2]
    assert "0/4" in after
