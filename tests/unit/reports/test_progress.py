from concurrent.futures import ThreadPoolExecutor

from mregtest.reports.progress_bar import ProgressDisplay, progress


def test_redirected_progress_is_plain_lines_that_never_repeat(capsys):
    with progress() as shown, ThreadPoolExecutor(4) as pool:
        shown.stage("Mutants", 2000)
        list(pool.map(shown.advance, [1] * 2000))
        shown.draw()
        shown.draw()
        shown.note("[bold]\x1b")
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("Mutants: 0/2,000\n")
    assert err.endswith("Mutants: 2,000/2,000\n[bold]\\x1b\n")
    assert err.count("2,000/2,000") == 1


def test_time_left_ignores_a_batch_from_the_cache(capsys):
    now = 0
    shown = ProgressDisplay(bar=False, clock=lambda: now)
    shown.stage("Mutants", 1000)
    shown.advance(900)
    now = 10
    shown.advance(10)
    shown.draw()
    assert capsys.readouterr().err.endswith("Mutants: 910/1,000, 1m 30s left\n")


def test_time_left_includes_the_stages_to_come(capsys):
    shown = ProgressDisplay(bar=False, clock=lambda: 0)
    shown.expect(20, 100)
    shown.stage("Mutants", 10)
    assert capsys.readouterr().err == "Mutants: 0/10, 2m 00s left\n"


def test_a_stage_with_no_finished_step_counts_down_and_gives_a_line_each_minute(capsys):
    clock = [0]
    shown = ProgressDisplay(bar=False, clock=lambda: clock[0])
    shown.expect(180, 60)
    shown.stage("Groups", 2)
    for clock[0] in (30, 60, 90, 600):
        shown.draw()
    assert capsys.readouterr().err.splitlines() == [
        "Groups: 0/2, 4m 00s left",
        "Groups: 0/2, 3m 00s left",
        "Groups: 0/2, 6m 00s left",
    ]


def test_the_bar_keeps_notes_as_text_and_gives_the_cursor_back(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = ProgressDisplay(bar=True)
    shown.stage("[red]Baseline", 4)
    shown.advance()
    shown.draw()
    shown.note("[bold]note")
    shown.close()
    err = capsys.readouterr().err
    for text in ("[red]Baseline", "1/4", "[bold]note\n", "\x1b[?25h"):
        assert text in err
