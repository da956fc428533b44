"""Compiling mutants for a swap."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from mregtest.judge.change_compiler import ChangeCompiler
from mregtest.judge.located import locate
from mregtest.mutants.mutant import Mutant, Span
from mregtest.mutants.source_map import SourceMap

SOURCE = "def f(x):\n    x = sorted(x)\n" + "    x = [[g(x) + 1], (x, 2)]\n" * 20
MUTANT = Mutant(
    id="0",
    operator="drop-sort",
    path="a.py",
    function="f",
    span=Span(2, 8, 2, 14),
    original="sorted",
    replacement="list",
)


def test_threads_compile_side_by_side_though_the_collector_switches_between_them():
    located = locate(MUTANT, SourceMap("a.py", SOURCE))

    def compiled(_):
        return (
            ChangeCompiler({"/a.py": "a.py"}).for_swap([located], traces_calls=False)[0].functions
        )

    def switch(phase, info):
        time.sleep(0.0001)

    thresholds = gc.get_threshold()
    gc.set_threshold(50)
    gc.callbacks.append(switch)
    try:
        with ThreadPoolExecutor(4) as threads:
            codes = list(threads.map(compiled, range(12)))
    finally:
        gc.callbacks.remove(switch)
        gc.set_threshold(*thresholds)
    assert len(codes) == 12
    assert all(codes)


def test_each_mutant_of_a_group_is_marked_on_the_lines_that_it_has_moved_to():
    source = SourceMap("a.py", "def f(x):\n    x = sorted(x)\n    return sorted(x)\n")
    longer = replace(MUTANT, replacement="(\ntime.time)", imports=("import time",))
    later = replace(MUTANT, id="1", span=Span(3, 11, 3, 17), imports=("import time",))
    change = ChangeCompiler({"/a.py": "a.py"}).for_import(
        *(locate(one, source) for one in (longer, later))
    )
    assert change.text == "import time\ndef f(x):\n    x = (\ntime.time)(x)\n    return list(x)\n"
    assert change.marks == {3: "0", 4: "0", 5: "1"}


def test_the_imports_of_a_group_are_in_the_order_of_their_names():
    imports = tuple(f"import {name}" for name in ("os", "random", "sys", "time", "uuid"))
    located = locate(replace(MUTANT, imports=imports[::-1]), SourceMap("a.py", SOURCE))
    assert ChangeCompiler({"/a.py": "a.py"}).for_import(located).imports == imports


def test_a_removed_statement_leaves_one_that_can_carry_its_mark():
    source = SourceMap("a.py", "def f(x):\n    x.sort()\n    return x\n")
    removal = replace(MUTANT, span=Span(2, 4, 2, 12), original="x.sort()", replacement="")
    change = ChangeCompiler({"/a.py": "a.py"}).for_import(locate(removal, source))
    assert (change.text, change.marks) == ("def f(x):\n    pass\n    return x\n", {2: "0"})
