import libcst as cst
import pytest

import mregtest
from mregtest.testing import check_examples
from mregtest_mutators import classic, determinism

BUILT_IN = [*determinism.mregtest_operators(), *classic.mregtest_operators()]


@pytest.mark.parametrize("operator", BUILT_IN, ids=lambda operator: operator.name)
def test_examples(operator):
    check_examples(operator)


@pytest.mark.parametrize(
    ("examples", "complaint"),
    [({"f(x)": "y"}, r"into \['x'\]"), ({"f(x)": []}, "into"), ({}, "no example")],
)
def test_a_wrong_or_missing_example_fails(examples, complaint):
    @mregtest.operator("unwrap", matches=cst.Call, examples=examples)
    def unwrap(node, site):
        yield node.args[0].value

    with pytest.raises(AssertionError, match=complaint):
        check_examples(unwrap)


@pytest.mark.parametrize(
    ("matches", "replacement", "code", "mutant"),
    [
        (cst.Call, "a + b", "y = f() * 2", "y = (a + b) * 2"),
        (cst.Call, "a + b", "y = (f()) * 2", "y = (a + b) * 2"),
        (cst.Call, "-a", "y = f() ** 2", "y = (-a) ** 2"),
        (cst.Call, "1", "y = f().real", "y = (1).real"),
        (cst.Call, "a, b", "y = [f()]", "y = [(a, b)]"),
        (cst.Call, "()", "y = f()", "y = ()"),
        (cst.Call, "a if b else c", "[x for x in f()]", "[x for x in (a if b else c)]"),
        (cst.Call, "a +\n b", "y = f()", "y = (a +\n b)"),
        (cst.Call, "{1}", "y = f'{f()}'", "y = f'{({1})}'"),
        (cst.List, "a", "y = x in[1]", "y = x in(a)"),
        (cst.Tuple, "a", "y = (1, 2)", "y = (a)"),
        (cst.GeneratorExp, "a", "y = f(x for x in xs)", "y = f(a)"),
        (cst.Assign, "a()\nb()", "if c:\n\tx = 1  # why", "if c:\n\ta()\n\tb()  # why"),
        (cst.Assign, "a()\nb()", "if c: x = 1", "if c: a(); b()"),
        (cst.Assign, cst.RemoveFromParent(), "x = 1; y()", "pass; y()"),
        (cst.Call, cst.Pass(), "f()", "pass"),
        (cst.Plus, cst.Minus(), "y = +x", "y = -x"),
        (cst.FunctionDef, "pass", "@cache\ndef f():\n    g()\nh()", "pass\nh()"),
        (cst.While, "if a:\n    b()", "if c:\n  while a: b()", "if c:\n  if a:\n    b()"),
    ],
)
def test_a_replacement_is_fitted_to_its_place(matches, replacement, code, mutant):
    @mregtest.operator("fit", matches=matches, examples={code: mutant})
    def fit(node, site):
        yield replacement

    check_examples(fit)


@pytest.mark.parametrize(
    ("code", "is_seen"),
    [
        ("import numpy.linalg\nnumpy.clip", True),
        ("from numpy import clip as limit\nlimit", True),
        ("from numpy import *\nclip", True),
        ("try: import numpy as np\nexcept ImportError: np = None\nnp.clip", True),
        ("import numpy as np\nclass A:\n    np = 1\n    def f(self): np.clip", True),
        ("import numpy as np\n[np for np in np.clip]", True),
        ("import numpy as np\ndef f(np=np.clip): ...", True),
        ("import numpy as np\ndef f(np): np.clip", False),
        ("import numpy as np\ndef f():\n    np.clip\n    for _, np in xs: ...", False),
        ("import numpy as np\ndef f():\n    global np\n    np = 1\nnp.clip", False),
        ("import numpy as np\nlambda np: np.clip", False),
        ("from .numpy import clip\nclip", False),
        ("import numpy as np\nx: np.clip = 1", False),
    ],
)
def test_names_resolve_through_imports_and_scopes(code, is_seen):
    seen = []

    @mregtest.operator(
        "look", matches=(cst.Name, cst.Attribute), examples={"marker": "y", code: []}
    )
    def look(node, site):
        seen.append(site.resolve(node))
        if site.code(node) == "marker":
            yield "y"

    check_examples(look)
    assert ("numpy.clip" in seen) == is_seen
