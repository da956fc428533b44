import ast
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from mregtest._errors import UsageError
from mregtest.judge.change_compiler import ChangeCompiler
from mregtest.judge.located import locate
from mregtest.mutants.discovery import discover
from mregtest.mutants.mutant import splice
from mregtest.mutants.source_map import SourceMap
from mregtest.project.plugins import Plugins
from support import not_on_windows

PROGRAM = '''"""Docs."""
from __future__ import annotations


def stamp(names, clock):
    label = "é"; when = clock.time()
    if not names:
        return None
    elif len(names) > 9:
        names = sorted(
            names,  # all of them
            key=len,
        )
    return label, when, 2 * min(len(names) + 1, 5)
'''
BARE = "def f(clock): return clock.time()\n"

SEVERAL_PLACES = """def parse(text):
    return Tokenizer().run(text)


class Log:
    size = 0

    # The lines are kept.
    def __init__(self):
        self.name = ""
        self.lines = []

    def add(self, line):
        with self.lock:
            self.size += 1  # It is read elsewhere.
            self.lines.append(line)
"""

SPELLINGS = {
    "plain.py": PROGRAM.encode(),
    "crlf.py": PROGRAM.replace("\n", "\r\n").encode(),
    "cr.py": PROGRAM.replace("\n", "\r").encode(),
    "bom.py": PROGRAM.encode("utf-8-sig"),
    "bom_first_line.py": BARE.encode("utf-8-sig"),
    "bom_second_line.py": ("x = y\n" + BARE).encode("utf-8-sig"),
    "tabs.py": PROGRAM.replace("    ", "\t").encode(),
    "form_feed.py": PROGRAM.replace("\ndef", "\f\n\fdef")
    .replace("    return l", "\f    return l")
    .encode(),
    "unended.py": PROGRAM.rstrip().encode(),
    "a folder/naïve name.py": PROGRAM.replace("names", "nämes").encode(),
    "latin.py": ("# coding: latin-1\n# é\n" + BARE + "# é\n").encode("latin-1"),
    "several_places.py": SEVERAL_PLACES.encode(),
    "several_places_crlf_bom.py": SEVERAL_PLACES.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
    "separators.py": ("s = '\u2028\x1c'\n" + BARE).encode(),
}


class Memo(dict):
    put = dict.__setitem__


def found(project, operators=(), *, plugins=(), memo=None, jobs=1):
    root = project.root
    files = [path for path in root.rglob("*.py") if path.name not in plugins]
    loaded = Plugins(root, plugins)
    return discover(files, root=root, operators=operators, plugins=loaded, jobs=jobs, memo=memo)


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_diffs_apply_and_give_the_mutated_program(project):
    result = found(project.write(SPELLINGS), ["determinism", "comparison"])
    assert result.warnings == []
    assert set(result.sources) == set(SPELLINGS)
    for mutant in result.mutants:
        patch = ["patch", "-p1", "--fuzz=0"]
        done = subprocess.run(
            patch, cwd=project.root, input=mutant.diff.encode(), capture_output=True
        )
        assert done.returncode == 0 and b"offset" not in done.stdout, mutant.diff
        patched = (project.root / mutant.path).read_bytes()
        source = result.sources[mutant.path]
        assert without_pass(patched) == without_pass(mutated_source(source, mutant))
        assert patched != SPELLINGS[mutant.path]
        project.write({mutant.path: SPELLINGS[mutant.path]})
    changes = {}
    for mutant in result.mutants:
        changes.setdefault(mutant.path, []).append("".join(mutant.original.split()))
    for name in ("crlf.py", "cr.py", "bom.py", "tabs.py", "form_feed.py", "unended.py"):
        assert changes[name] == changes["plain.py"]


def test_every_mutant_of_real_code_compiles_and_keeps_precedence(project):
    import graphlib
    import sched

    for module in (graphlib, sched):
        shutil.copy(module.__file__, project.root / f"copy_of_{module.__name__}.py")
    result = found(project, ["determinism", "classic"])
    assert len(result.mutants) > 150 and result.warnings == []
    for mutant in result.mutants:
        source = result.sources[mutant.path]
        compile(mutated_source(source, mutant), mutant.path, "exec")
        if mutant.operator in ("arithmetic", "comparison", "call") and "= " not in mutant.original:
            plain, guarded = (
                ast.dump(ast.parse(splice(source, mutant.span, text)))
                for text in (mutant.replacement, f"({mutant.replacement})")
            )
            assert plain == guarded


def test_ids_survive_moves_line_ends_and_edits_elsewhere(project, tmp_path):
    twins = "def f(a):\n    print(sorted(a))\n    print(sorted(a))\n"
    before = found(project.write({"m.py": twins})).mutants
    project.root = tmp_path / "elsewhere"
    after = found(project.write({"m.py": ("x = 1\n" + twins).replace("\n", "\r\n").encode()}))
    assert [mutant.id for mutant in before] == [mutant.id for mutant in after.mutants]
    assert len({mutant.id for mutant in before}) == 2


def test_a_reworded_mutant_keeps_its_released_id_and_reads_as_a_commit(project):
    mutants = found(project.write({"m.py": SEVERAL_PLACES})).mutants
    _, shared, unlocked = (one for one in mutants if one.operator != "narrow-lock")
    assert (shared.id, unlocked.id) == ("119da66a6508", "1aea972a1a2f")

    def changes(mutant):
        return [line for line in mutant.diff.splitlines()[2:] if line[0] in "+-"]

    assert changes(shared) == ["+    lines = []", "+", "-        self.lines = []"]
    assert "+\n     # The lines are kept." in shared.diff
    assert changes(unlocked)[3:] == [
        "+        self.size += 1  # It is read elsewhere.",
        "+        self.lines.append(line)",
    ]


def test_mutants_are_found_again_when_a_file_that_they_rest_on_changes(project):
    memo = Memo()
    cache = "import time\ndef fetch(key, read{}): ...\n"
    project.write({"app.py": "from store import fetch\nfetch(1, fake)\n"})
    assert found(project, memo=memo).mutants == []
    project.write({"store/__init__.py": "from .cache import *\n"})
    project.write({"store/cache.py": cache.format("=time.time")})
    assert [mutant.replacement for mutant in found(project, memo=memo).mutants] == ["fetch(1)"]
    project.write({"store/cache.py": cache.format("")})
    assert found(project, memo=memo).mutants == []


def test_an_added_import_collides_with_nothing(project):
    code = """
        import time
        _time = "taken"
        def f(clock, time, list):
            return clock.time(), sorted(list)
        def g(clock):
            return clock.time()
        """
    result = found(project.write({"m.py": code}))
    assert [mutant.imports for mutant in result.mutants] == [
        ("import time as _time_",),
        ("import builtins as _builtins",),
        (),
    ]
    namespace = {}
    exec(mutated_source(result.sources["m.py"], result.mutants[0]), namespace)
    assert namespace["f"](None, None, [2, 1])[0] > 0 and namespace["_time"] == "taken"


def test_pragmas(project):
    code = """
        a = sorted(x)  # mregtest: ignore[drop-sort, drop-clamp] only logged
        b = sorted(x)  # mregtest: ignore[drop-clamp] another operator
        c = sorted(x)  # noqa  # mregtest: ignore
        # mregtest: ignore[determinism] from above
        d = sorted(x)
        e = sorted(x), "# mregtest: ignore"
        f = [
            sorted(x),  # mregtest: ignore[drop-sort] this line
            sorted(x),
        ]
        def g():  # mregtest: ignore[drop-sort] whole body
            return sorted(x)
        h = sorted(x)  # mregtest: ignore[drop-srot] a slip
        """
    result = found(project.write({"m.py": code}))
    assert [mutant.ignored for mutant in result.mutants] == [
        *("only logged", None, "ignored by a pragma", "from above", None),
        *("this line", None, "whole body", None),
    ]
    (warning,) = result.warnings
    assert "m.py:13" in warning and "Did you mean 'drop-sort'" in warning


def test_a_bad_file_is_named_and_costs_no_other(project):
    files = {
        "a_syntax.py": "def f(:\n",
        "b_bytes.py": b"x = '\xff'\n",
        "c_deep.py": "x = " + " + ".join(["a"] * 20_000),
        "d_codec.py": "# coding: nonsense\n",
        "d_stray.py": "return sorted(x)",
        "e_empty.py": "",
        "f_long.py": "if a: pass\n" + "elif a: pass\n" * 450 + "else: y = sorted(x)\n",
    }
    result = found(project.write(files))
    assert [warning.split()[0] for warning in result.warnings] == list(files)[:5]
    assert [mutant.path for mutant in result.mutants] == ["f_long.py"]


SPY = """
    import os, libcst, mregtest

    @mregtest.operator("spy", matches=libcst.Integer)
    def spy(node, site):
        with open({log!r}, "a") as log:
            print(site.path, os.getpid(), file=log)
        print("noise")
        if node.value == "13":
            os._exit(1)
        while node.value == "99":
            pass
        yield "0"
    """


def test_a_crash_costs_one_file_and_a_plugins_operator_runs_every_time(project, tmp_path):
    log, memo = tmp_path / "log", Memo()
    spy = SPY.format(log=str(log))
    project.write({"spy.py": spy, "a.py": "x = 13", "b.py": "x = 1", "c.py": "x = 2"})

    def parsed():
        log.write_text("")
        return found(project, plugins=["spy.py"], memo=memo), log.read_text().split()[::2]

    first, _ = parsed()
    assert first.warnings == ["a.py is left out: the parser crashed on it."]
    project.write({"a.py": "x = 3"})
    second, files = parsed()
    assert files == ["a.py", "b.py", "c.py"] and second.mutants[1:] == first.mutants


def test_the_memo_keeps_each_version_of_a_file_for_the_built_in_operators(project):
    memo = Memo()
    project.write({"a.py": "x = sorted(y)", "b.py": "x = sorted(z)"})
    first = found(project, ["drop-sort"], memo=memo)
    entries = len(memo)
    assert found(project, ["drop-sort"], memo=memo) == first
    project.write({"a.py": "x = y"})
    assert found(project, ["drop-sort"], memo=memo).mutants == first.mutants[1:]
    assert len(memo) == entries + 1


@not_on_windows("it sends signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_no_process_outlives_the_controller(project, tmp_path, name):
    ending = signal.Signals[name]
    log = tmp_path / "log"
    project.write({"spy.py": SPY.format(log=str(log)), "a.py": "x = 99"})
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from pathlib import Path; from mregtest.mutants.discovery import discover, Plugins;"
        "discover([Path('a.py')], root=Path.cwd(), operators=[], jobs=1,"
        " plugins=Plugins(Path.cwd(), ['spy.py']))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=project.root) as controller:
        while not (log.exists() and log.read_text()) and controller.poll() is None:
            time.sleep(0.05)
        children = psutil.Process(controller.pid).children()
        assert int(log.read_text().split()[1]) in [child.pid for child in children]
        controller.send_signal(ending)
    assert all(map(ends, children))


def ends(process):
    try:
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        return True
    process.kill()
    return False


def test_workers_share_a_big_tree_and_agree_with_one(project):
    padding = "#" * 80_000 + "\n"
    project.write({f"m{number}.py": padding + "y = sorted(x)\n" for number in range(4)})
    assert found(project, jobs=2) == found(project, jobs=1)


def test_the_projects_modules_do_not_shadow_the_parsers(project, monkeypatch):
    modules = dict.fromkeys(["multiprocessing.py", "pickle.py", "libcst.py"], "raise SystemExit")
    project.write({**modules, "a.py": "x = sorted(y)"})
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    assert [mutant.path for mutant in found(project, ["drop-sort"]).mutants] == ["a.py"]
    assert "PYTHONSAFEPATH" not in os.environ


def test_a_wrong_name_gets_the_nearest(project):
    with pytest.raises(UsageError, match="Did you mean 'classic'"):
        found(project, ["clasic"])


def test_the_controller_does_without_libcst():
    script = "import sys, mregtest.mutants.discovery; sys.exit('libcst' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def without_pass(source):
    """A worker has `pass` where a diff only removes a statement."""
    return [line for line in ast.unparse(ast.parse(source)).split("\n") if line.strip() != "pass"]


def mutated_source(source, mutant):
    located = locate(mutant, SourceMap(mutant.path, source))
    return ChangeCompiler({mutant.path: mutant.path}).for_import(located).text
